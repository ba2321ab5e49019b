"""Choose which files of a folder are the user's documents. Every other one is named, with the reason."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pathspec import GitIgnoreSpec

_CLUTTER = ("~$", "__MACOSX", ".DS_Store", ".gitignore")
"""What editors and systems leave in a folder. Nobody takes it for a document, so it is not even named."""
_INSTALLED = ("node_modules", "bower_components", "site-packages", "dist-packages", "__pycache__")
_MARKS_OF_INSTALLED = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_MARKS_OF_RESULTS = ("calls.jsonl", ".exported-files")
_CREDENTIALS = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519).*|.*\.(pem|key|p12|pfx|ppk|kdbx|env)|authorized_keys|kubeconfig|htpasswd"
    # These words name a store of secrets in any plain text, and the next ones only alone or in a data file.
    r"|(.*[\W_])?(credentials|passwords|(api|access)[-_ ]?keys|recovery[-_ ]codes)"
    r"([-_ .(].*)?(?<!\.pdf)(?<!\.docx)(?<!\.html)"
    r"|(secrets?|tokens?|password|api[-_ ]?key)( ?\(\d+\)| copy)?(\.txt)?"
    r"|(.*[\W_])?(secrets?|tokens?|credential|(api|access)[-_ ]?key|service[-_]?account)"
    r"([\W_].*)?\.(json|ya?ml|xml)",
    re.IGNORECASE,
)
OWN_OUTPUT = "it is output of this program, which may hold the answers"

IgnoreFiles = Mapping[Path, GitIgnoreSpec]
"""The patterns of each folder's `.gitignore`, outermost first."""


def choose_files(root: Path) -> tuple[list[Path], dict[Path, str]]:
    """The files to read, and why each other file or folder is skipped. A file named alone is read."""
    if not root.is_dir():
        return [root], {}
    found = dict(_walk(root, _outer_ignore_files(root.resolve())))
    documents = {path.resolve() for path, reason in found.items() if not (reason or path.is_symlink())}
    for path, reason in found.items():
        if not reason and path.is_symlink() and path.resolve() not in documents:
            found[path] = "it is a link to something that is not among the documents; copy that in instead"
    skipped = {path: reason for path, reason in found.items() if reason}
    return sorted(found.keys() - skipped.keys()), skipped


def _walk(folder: Path, outer: IgnoreFiles) -> Iterator[tuple[Path, str | None]]:
    ignore_files = {**outer, **_ignore_file(folder.resolve())}
    for path in sorted(folder.iterdir()):
        if path.name.startswith(_CLUTTER):
            continue
        reason = _why_skipped(path, ignore_files)
        if reason or path.is_symlink() or not path.is_dir():
            yield path, reason
        else:
            yield from _walk(path, ignore_files)


def _why_skipped(path: Path, ignore_files: IgnoreFiles) -> str | None:
    def holds(*names: str) -> bool:
        return path.is_dir() and any((path / name).exists() for name in names)

    if path.name.startswith("."):
        return "it is hidden"
    if path.name.startswith(("mlflow.db", "mlflow-artifacts")) or holds(*_MARKS_OF_RESULTS):
        return OWN_OUTPUT
    if path.name in _INSTALLED or holds(*_MARKS_OF_INSTALLED):
        return "it holds installed packages or a cache"
    if not path.is_dir() and _CREDENTIALS.fullmatch(path.name):
        return "its name is that of a file of secrets; rename it if it holds none"
    if _is_ignored(path.parent.resolve() / path.name, ignore_files):
        return "a .gitignore lists it"
    return None


def _is_ignored(path: Path, ignore_files: IgnoreFiles) -> bool:
    """As in git, the innermost file that has a matching pattern decides."""
    for folder, patterns in reversed(list(ignore_files.items())):
        name = path.relative_to(folder).as_posix() + ("/" if path.is_dir() else "")
        if (is_listed := patterns.check_file(name).include) is not None:
            return is_listed
    return False


def _outer_ignore_files(root: Path) -> IgnoreFiles:
    """Those above the folder in its repository, unless they list all of it: the user has named it."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    found: dict[Path, GitIgnoreSpec] = {}
    for folder in reversed(root.parents):
        if folder.is_relative_to(top):
            found |= _ignore_file(folder)
    return {} if _is_ignored(root / "any file", found) else found


def _ignore_file(folder: Path) -> dict[Path, GitIgnoreSpec]:
    path = folder / ".gitignore"
    if not path.is_file():
        return {}
    return {folder: GitIgnoreSpec.from_lines(path.read_text("utf-8-sig", errors="replace").splitlines())}
