"""Saving and loading without the calls that Windows lacks."""

from checks import run_python


def test_every_format_is_replaced_and_read_back_without_posix_calls(tmp_path):
    code = f"""
        import os, shutil, sys, zipfile, concurrent.futures.thread

        os.chdir({str(tmp_path)!r})
        for name in ("fchown", "posix_fadvise", "preadv", "getuid"):
            vars(os).pop(name, None)
        sys.modules["fcntl"], sys.platform = None, "win32"
        ms.set_num_threads(2)

        from mshadowpy._formats.fill import PARALLEL_BYTES

        for suffix in ("npy", "npz", "params", "nd4j", "json", "safetensors"):
            x = np.arange(PARALLEL_BYTES // 8 if suffix == "npy" else 5.0)
            for _ in range(2):
                ms.save("x." + suffix, x)
            loaded = ms.load("x." + suffix)
            loaded = next(iter(loaded.values())) if isinstance(loaded, dict) else loaded
            print(np.array_equal(np.ravel(loaded), x))
        with open("log", "ab") as log:
            ms.save(log, dict(x=x), format="npz")
        print(np.array_equal(np.load("log")["x"], x))
    """
    assert run_python(code).split() == ["True"] * 7
