"""What all learners share: the transition, schedules, and the record of episodes."""
