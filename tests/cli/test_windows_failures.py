import errno

from freezer.cli.failures import as_freezer_error


def windows_error(number, code, path):
    error = OSError(number, "refused", path)
    error.winerror = code
    return as_freezer_error(error)


def test_file_in_use_is_not_blamed_on_permissions():
    assert windows_error(errno.EACCES, 32, r"C:\dist\app.exe").cause == r"C:\dist\app.exe is in use."
    assert "in use" not in windows_error(errno.EACCES, 5, r"C:\dist\app.exe").cause


def test_long_path_is_not_taken_for_a_missing_one():
    assert "LongPathsEnabled" in windows_error(errno.ENOENT, 3, "C:" + "\\folder" * 40).fix
