"""The package, installed outside the checkout."""

import json
import shutil
import subprocess
import sys
import venv

import pytest
from product import ROOT, answer, require_program, run


def forbid_caches(packages, tmp_path, monkeypatch):
    """Put a file where each cache folder would be, which stops root too."""
    for folder in {file.parent / "__pycache__" for file in packages.glob("scenedex*/**/*.py")}:
        shutil.rmtree(folder, ignore_errors=True)
        folder.touch()
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("NUMBA_CACHE_DIR", "SCENEDEX_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(("origin", "caches"), [("wheel", "writable"), ("git", "unwritable")])
def test_the_main_job_runs_beside_a_users_own_modules(origin, caches, scenes, tmp_path, monkeypatch):
    def call(*command, **options):
        return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout

    require_program("git")
    project = shutil.copytree(
        ROOT, tmp_path / "project", ignore=shutil.ignore_patterns(".*", "__pycache__", "scenedex-*")
    )
    if origin == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, project)
    else:
        for step in ("init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm Test"):
            call("git", *step.split(), cwd=project)
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    package = next(tmp_path.glob("*.whl")) if origin == "wheel" else f"git+file://{project}"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", package)
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    libraries = [path for path in sys.path if path.endswith("-packages")]  # The libraries, not the checkout.
    (packages / "libraries.pth").write_text("\n".join(libraries))
    shutil.rmtree(project)
    if caches == "unwritable":
        forbid_caches(packages, tmp_path, monkeypatch)

    for name in ("storage.py", "workers.py"):
        (tmp_path / name).write_text("raise RuntimeError('a user module was imported')")
    (tmp_path / "job.py").write_text(
        "import scenedex\n"
        f"scenedex.Collection('scenedex-store', workers=1).ingest({str(scenes)!r}, labels='folders')\n"
        "print(scenedex.__file__)"
    )
    assert call(python, "job.py", cwd=tmp_path).startswith(str(packages))
    classified = call(python.with_name("scenedex"), "classify", scenes / "lines/2.jpg", "--json", cwd=tmp_path)
    assert json.loads(classified)[0]["label"] == "lines"
    assert any(packages.glob("scenedex_workers/**/*.nbc")) == (caches == "writable")
    assert (packages / "scenedex/web/page/index.html").exists()
    assert (packages / "scenedex/output/templates/page.html").exists()


def test_the_demo_needs_no_images_of_its_own(tmp_path):
    assert answer("demo", cwd=tmp_path)["classify"][0]["label"] == "mountains"
    for _ in range(2):
        assert run("demo", cwd=tmp_path).returncode == 0
        assert len(list(tmp_path.glob("scenedex-demo/dataset/*/*/*"))) == 39
        assert len(list(tmp_path.glob("scenedex-demo/sorted/*/*"))) == 8
