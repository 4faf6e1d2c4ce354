from tabq.training.online_job import OnlineJob

NetworkJob = OnlineJob
