"""Folders and zip files of skills or Markdown. Nothing is ever unpacked onto the disk."""

import io
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from playbooks.errors import Invalid, TooLarge
from playbooks.formats import includes, skills
from playbooks.formats.outline import Item, Outline
from playbooks.limits import MAX_FOLDER_FILES
from playbooks.text.files import check_unpacked_size, read_text

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")

_TEXT = (".md", ".mdc", ".markdown", ".txt")
_CLUTTER = {"__MACOSX", ".git", ".venv", "node_modules", "__pycache__", ".DS_Store"}

# Each file's size, and a way to read it that is used only if the file is wanted.
Listing = dict[PurePosixPath, tuple[int, Callable[[], bytes]]]
ReadFile = Callable[[str, str], Outline]


def read_folder(folder: Path, read_file: ReadFile) -> Outline:
    if not folder.is_dir():
        raise Invalid(f"{folder} is not a folder.")
    root = folder.resolve()
    # A link in someone else's skill could point at any private file.
    paths = [path for path in root.rglob("*") if path.is_file() and path.resolve().is_relative_to(root)]
    listing: Listing = {
        PurePosixPath(root.name, path.relative_to(root)): (path.stat().st_size, path.read_bytes)
        for path in paths
    }
    return _read_listing(listing, read_file)


def read_zip(data: bytes, read_file: ReadFile) -> Outline:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            listing: Listing = {
                PurePosixPath(member.filename.replace("\\", "/").lstrip("/")): (
                    member.file_size,
                    partial(_unzip, archive, member),
                )
                for member in archive.infolist()
                if not member.is_dir()
            }
            return _read_listing(listing, read_file)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise Invalid(f"The zip file is damaged or encrypted: {error}.") from error


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Reads no more than the stated size. Only deflate can be stopped there before it fills the memory."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Invalid("It is not packed with deflate, the usual zip method.")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _root(paths: list[PurePosixPath]) -> PurePosixPath:
    """The folder that was imported. A zip file may hold that folder, or only what is in it."""
    tops = {path.parts[0] if len(path.parts) > 1 else "" for path in paths}
    return PurePosixPath(tops.pop() if len(tops) == 1 else "")


def _read_listing(listing: Listing, read_file: ReadFile) -> Outline:
    paths = sorted(
        path for path in listing if _CLUTTER.isdisjoint(path.parts) and not path.name.startswith("._")
    )
    homes = {path.parent: path for path in paths if skills.is_skill_file(path.name)}
    wanted = [
        path
        for path in paths
        if path.suffix.lower() in _TEXT and (not homes or not homes.keys().isdisjoint(path.parents))
    ]
    if not wanted:
        raise Invalid("It holds no SKILL.md and no Markdown or text file.")
    if len(wanted) > MAX_FOLDER_FILES:
        raise TooLarge(f"It holds {len(wanted):,} files to import; the limit is {MAX_FOLDER_FILES:,}.")
    check_unpacked_size(sum(listing[path][0] for path in wanted))
    outline = Outline("skills" if homes else "markdown")
    owners: dict[PurePosixPath, Item] = {}
    parts: includes.Files = {}
    size = 0
    for path in sorted(wanted, key=lambda path: not skills.is_skill_file(path.name)):
        try:
            text = read_text(listing[path][1]())
        except (Invalid, OSError) as error:
            raise Invalid(f"{path}: {error}") from error
        check_unpacked_size(size := size + len(text))
        home = next((parent for parent in path.parents if parent in owners), None)
        if home is not None and not skills.is_skill_file(path.name):
            outline.add(skills.read_reference(text, owners[home], str(path.relative_to(home))))
            continue
        part = parts[path] = read_file(text, str(path))
        if skills.is_skill_file(path.name):
            outline.extend(part)
            if part.items:
                owners[path.parent] = part.items[0]
    loose = {path: part for path, part in parts.items() if not skills.is_skill_file(path.name)}
    includes.join_files(loose, _root(paths), outline)
    if len(stamps := {part.stamp for part in parts.values()}) == 1:
        outline.stamp = stamps.pop()
    if left := sorted(map(str, set(paths) - set(wanted))):
        more = f" and {len(left) - 10} more" if len(left) > 10 else ""
        outline.warnings.append(f"These files were left out: {', '.join(left[:10])}{more}.")
    return outline
