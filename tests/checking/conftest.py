import pytest

from tabq.checking import watching
from tabq.checking.findings import Unchecked
from tabq.checking.student_files import check_file


@pytest.fixture
def found(tmp_path, monkeypatch):
    """Checks some code as a file, in this process, and gives the names of what was found."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(watching, "ROUNDS", 40_000)

    def found(code, algorithm="q-learning", function=None, name="handed_in.py", writes=700):
        monkeypatch.setattr(watching, "WRITES", writes)
        (path := tmp_path / name).write_text(code, "utf-8")
        try:
            checks = check_file(path, algorithm, function)
        except Unchecked as doubt:
            print(doubt)
            return "UNCHECKED"
        print(checks)
        return " ".join(finding.name for check in checks for finding in check.findings)

    return found
