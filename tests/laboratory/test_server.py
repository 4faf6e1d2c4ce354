"""The real server, on a port of its own."""

import mimetypes
import re
import signal
import socket
import subprocess
import sys
import types

import gymnasium as gym
import httpx
import numpy as np
import pytest
from lab_tab import Tab, as_table

import tabq
from tabq.laboratory import engine, hosting, server


def client_of(lab):
    return httpx.Client(base_url=lab.url, trust_env=False, timeout=120)


@pytest.fixture
def client(running_lab):
    with client_of(running_lab) as client:
        yield client


def command(client, headers=None, **message):
    message = {"tab": "a", "scene": "", "do": "show"} | message
    return client.post("api/command", json=message, headers=headers)


def test_the_page_may_load_nothing_from_elsewhere(client):
    page = client.get("")
    assert "<title>tabq lab</title>" in page.text
    assert "default-src 'self'" in page.headers["content-security-policy"]


def test_files_get_their_own_types_whatever_the_system_says():
    for suffix in (".html", ".js", ".css", ".svg"):
        mimetypes.add_type("text/plain", suffix)  # as a Windows registry may
    with tabq.lab(port=0, browser=False, block=False) as lab, client_of(lab) as client:
        files = ("", "js/main.js", "css/base.css", "icon.svg")
        types = [client.get(file).headers["content-type"].partition(";")[0] for file in files]
    assert types == ["text/html", "text/javascript", "text/css", "image/svg+xml"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, headers):
    assert client.get("", headers=headers).status_code == 403
    assert command(client, headers).status_code == 403


@pytest.mark.parametrize("host", ["localhost:9000", "[::1]:9000"])
def test_a_forwarded_port_is_not_foreign(client, host):
    assert command(client, {"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_it_listens_on_the_ipv6_loopback_too(running_lab):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("This machine has no IPv6.")
    assert httpx.get(f"http://[::1]:{running_lab.port}/", trust_env=False).status_code == 200


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"{", "must be JSON"),
        (b"\xff\xfe\x00", "must be JSON"),
        (b"[" * 100_000, "must be JSON"),
        (b"[1]", "JSON object"),
        (b" " * (server.LONGEST_MESSAGE + 1), "at most"),
        (b'{"tab": "a", "do": "step"}', "needs a scene"),
        (b'{"tab": "a", "do": "stepp", "scene": ""}', "Did you mean step"),
        (b'{"tab": "a", "do": "show", "scene": "gamma=\\ud800"}', "gamma must be a number"),
        (b'{"tab": "a", "do": "%s"}' % (b"x" * 10_000), "Unknown command"),
    ],
    ids=range(9),
)
def test_a_malformed_message_gets_a_short_clear_error(client, body, message):
    response = client.post("api/command", content=body)
    assert response.status_code == 400
    assert message in response.json()["error"]
    assert len(response.json()["error"]) < 500


def test_tabs_share_nothing_and_lose_nothing_when_their_session_is_dropped(client):
    def step(tab, scene):
        answer = command(client, tab=tab, scene=scene, do="step").json()
        while "pending" in answer:
            answer = command(client, tab=tab, scene=answer["scene"]).json()
        return answer

    first = step("first", "seed=1&step=40")
    for other in range(engine.MOST_SESSIONS + 1):
        step(str(other), f"seed={other}&gamma=0.5&step=40")
    assert step("first", first["scene"]) == Tab("seed=1&step=42").frame


def test_a_busy_port_is_passed_over_or_if_asked_for_is_an_error(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(tabq.TabqError, match=f"Cannot serve on port {port}"):
            tabq.lab(port=port, browser=False, block=False)
        monkeypatch.setattr(hosting, "USUAL_PORTS", [port])
        with tabq.lab(browser=False, block=False) as lab, client_of(lab) as client:
            assert lab.port != port
            assert client.get("").status_code == 200


def as_kernel(monkeypatch, **request):
    """IPython, running a request like this one."""
    shell = types.SimpleNamespace(kernel=types.SimpleNamespace(get_parent=lambda: request))
    monkeypatch.setattr("IPython.get_ipython", lambda: shell)
    monkeypatch.setattr(sys, "ps1", "In : ", raising=False)
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)


def test_in_a_console_it_opens_a_browser_and_in_marimo_it_is_a_widget(monkeypatch, capsys):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    marimo = types.SimpleNamespace(running_in_notebook=lambda: True)
    monkeypatch.setitem(sys.modules, "marimo", marimo)
    with tabq.lab() as lab:
        assert (lab._display_(), lab._server, opened) == (lab.widget, None, [])
    marimo.running_in_notebook = lambda: False
    as_kernel(monkeypatch, metadata={}, content={"allow_stdin": True})
    with tabq.lab() as lab:
        assert opened == [lab.url] and lab.url in capsys.readouterr().out


def test_in_a_notebook_it_is_a_widget_and_takes_a_port_only_if_asked(monkeypatch, capsys):
    opened = []
    as_kernel(monkeypatch, metadata={"cellId": "a"}, content={"allow_stdin": True})
    monkeypatch.setattr("webbrowser.open", opened.append)
    with tabq.lab(q_init=3) as lab:
        assert "application/vnd.jupyter.widget-view+json" in lab._repr_mimebundle_()[0]
        assert lab.q[0].tolist() == [3] * 4
        assert (opened, capsys.readouterr().out, lab._server) == ([], "", None)
        with client_of(lab) as client:
            frame = command(client, scene="step=30").json()
            while "pending" in frame:
                frame = command(client, scene="step=30").json()
        assert np.array_equal(lab.q, as_table(frame["learners"][0]["q"]))
    with tabq.lab(port=0, browser=True) as lab:
        assert opened == [lab.url]


def test_it_opens_a_file_or_an_environment_with_the_same_answer(tmp_path):
    (tmp_path / "map.txt").write_text("gamma: 0.5\nS.#\nH.G\n")
    lake = gym.make("FrozenLake-v1", desc=["SFH", "FFG"])
    for problem in (tmp_path / "map.txt", lake):
        with tabq.lab(problem, port=0, browser=False, block=False) as lab, client_of(lab) as client:
            tab = Tab(client.get("api/start").json()["scene"])
        assert np.allclose(as_table(tab.learner["exact"]["q"]), tabq.solve(problem).q, atol=1e-6)


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        ("Taxi-v4", {}, "The lab shows grids"),
        ("gridworld", {"reward_noise": 1}, "does not behave as its map does"),
        ("gridworld", {"average": True}, "discounted and total reward"),
        ("gridworld", {"algorithm": max}, "algorithm must be a number or text in the lab"),
        ("gridworld", {"restarts": True}, "textbook's rule, with no restarts"),
        ("gridworld", {"lam": 0.5}, "lam applies only"),
        ("gridworld", {"port": 70_000}, "port must be at most"),
    ],
)
def test_what_it_cannot_open_is_a_clear_error(problem, options, message):
    with pytest.raises(tabq.TabqError, match=message):
        tabq.lab(problem, **{"port": 0, "browser": False, "block": False} | options)


def test_the_command_prints_its_address_and_stops_on_ctrl_c():
    arguments = ["lab", "cliff", "--gamma", "0.9", "--port", "0", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "tabq", *arguments], **pipes) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            scene = httpx.get(f"{url}api/start", trust_env=False, timeout=60).json()["scene"]
            assert "problem=cliff" in scene and "gamma=0.9&" in scene
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1] == ""
            assert process.returncode == 130
        finally:
            process.kill()
