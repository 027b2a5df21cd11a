import os
from pathlib import Path

import pytest
import tensorflow as tf

from tests.helpers import run_python
from vae_zoo.core import compile_cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setenv("TF_XLA_FLAGS", "--own")
    return tmp_path / ".cache" / "vae_zoo" / "xla"


def flags():
    with compile_cache.enabled():
        return os.environ["TF_XLA_FLAGS"]


def test_the_oldest_programs_go_and_the_users_flags_stay(folder, monkeypatch):
    folder.mkdir(parents=True)
    for age in range(3):
        (folder / str(age)).write_bytes(bytes(40))
        os.utime(folder / str(age), (0, 10 - age))
    monkeypatch.setattr(compile_cache, "_MAX_BYTES", 100)
    assert flags().startswith(f'--own --tf_xla_persistent_cache_directory="{folder}" ')
    assert sorted(path.name for path in folder.iterdir()) == ["0", "1"]


def test_other_compiler_settings_do_not_share_programs(folder, monkeypatch):
    first = flags()
    monkeypatch.setenv("TF_XLA_FLAGS", "--own")
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_max_isa=AVX")
    assert flags() != first


def test_there_is_no_cache_where_it_is_refused_or_cannot_be_written(folder, tmp_path, monkeypatch):
    (tmp_path / ".cache").touch()
    assert flags() == "--own"
    (tmp_path / ".cache").unlink()
    monkeypatch.setenv("TF_XLA_FLAGS", "--tf_xla_persistent_cache_directory=")
    assert flags() == "--tf_xla_persistent_cache_directory="
    assert not folder.exists()


def test_a_damaged_program_is_removed_with_a_message(folder):
    with pytest.raises(OSError, match="Run the same command again"), compile_cache.enabled():
        (folder / "cut_short.pb").touch()
        raise tf.errors.OutOfRangeError(None, None, "Read less bytes than requested")
    assert not folder.exists()


def test_xla_writes_to_a_folder_with_a_backslash_or_a_quote(tmp_path):
    home = tmp_path / 'Users\\o\'neil "x"'
    program = (
        "from vae_zoo.core import compile_cache\n"
        "with compile_cache.enabled():\n"
        "    import tensorflow as tf\n"
        "    tf.function(tf.sin, jit_compile=True)(tf.ones(2))"
    )
    result = run_python("-c", program, HOME=str(home), TF_XLA_FLAGS="")
    assert result.returncode == 0, result.stderr
    assert list(tmp_path.iterdir()) == [home]
    assert list((home / ".cache" / "vae_zoo" / "xla").iterdir())


def test_flags_that_a_command_chooses_later_do_not_share_programs_either(folder, monkeypatch):
    monkeypatch.delenv("XLA_FLAGS")
    first = flags()
    compile_cache.default_xla_flags("--quick")
    assert os.environ["XLA_FLAGS"] == "--quick" and os.environ["TF_XLA_FLAGS"] != first
    compile_cache.default_xla_flags("--other")
    assert os.environ["XLA_FLAGS"] == "--quick"
