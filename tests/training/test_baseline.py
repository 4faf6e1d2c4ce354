import tabq


def test_a_baseline_on_a_model_is_saved_and_a_resumed_run_drops_it(tmp_path):
    run = tabq.train("gridworld", baseline="up", steps=1000, out=tmp_path / "run.npz")
    loaded = tabq.load(tmp_path / "run.npz")
    assert loaded.baseline == run.baseline and "always up" in str(loaded)
    assert tabq.train(resume=loaded, steps=10).baseline is None
