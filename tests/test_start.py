import pytest

import start


@pytest.mark.parametrize(
    ("python", "system", "machine", "release", "refusal"),
    [
        ((3, 11, 0), "linux", "x86_64", "2.28", None),
        ((3, 14, 9), "darwin", "arm64", "26.1", None),
        ((3, 10, 9), "linux", "x86_64", "2.36", "Python 3.11 to 3.14"),
        ((3, 15, 0), "linux", "x86_64", "2.36", "Python 3.11 to 3.14"),
        ((3, 12, 0), "linux", "x86_64", "2.17", "glibc 2.28"),
        ((3, 12, 0), "linux", "armv7l", "2.36", "64-bit"),
        ((3, 12, 0), "darwin", "x86_64", "15.0", "Apple silicon"),
        ((3, 12, 0), "darwin", "arm64", "14.7", "macOS 15"),
        ((3, 12, 0), "win32", "AMD64", "", "WSL"),
    ],
)
def test_an_unsupported_system_is_told_at_once(python, system, machine, release, refusal):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.version_info", python)
        patch.setattr("sys.platform", system)
        patch.setattr("platform.machine", lambda: machine)
        patch.setattr("platform.libc_ver", lambda: ("glibc", release))
        patch.setattr("platform.mac_ver", lambda: (release,))
        patch.setattr("platform.platform", lambda: system)
        try:
            said = start.refuse_unsupported()
        except SystemExit as error:
            said = str(error)
    assert refusal in said if refusal else said is None
