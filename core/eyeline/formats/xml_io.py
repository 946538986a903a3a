"""Size-limited XML parsing and atomic XML output."""

import re
import zipfile
import zlib
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from defusedxml import DTDForbidden
from defusedxml.ElementTree import fromstring

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.media.discovery import check_readable
from eyeline.utils.files import write_atomically

MAX_FILE_BYTES, MAX_TAG_COUNT, MAX_ATTRIBUTE_COUNT = 100 * 2**20, 2_000_000, 6_000_000
_ILLEGAL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_xml(path: Path, root_tag: str, archive_member: str = "") -> Element:
    """Parse `path`, or its entry `archive_member` if `path` is a zip archive."""
    check_readable(path)
    try:
        with wrap_os_errors(path):
            if archive_member and zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive, archive.open(archive_member) as file:
                    data = file.read(MAX_FILE_BYTES + 1)
            else:
                with path.open("rb") as file:
                    data = file.read(MAX_FILE_BYTES + 1)
        if (
            len(data) > MAX_FILE_BYTES
            or data.count(b"<") > MAX_TAG_COUNT
            or data.count(b"=") > MAX_ATTRIBUTE_COUNT
        ):
            limit = f"{MAX_FILE_BYTES // 2**20} MB, {MAX_TAG_COUNT:,} tags"
            limit += f" or {MAX_ATTRIBUTE_COUNT:,} attributes"
            raise EyelineError(path, f"over the limit of {limit}")
        root: Element = fromstring(data, forbid_dtd=True)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError) as error:
        raise EyelineError(path, f"corrupted zip archive, or no {archive_member} in it") from error
    except DTDForbidden as error:
        raise EyelineError(path, "XML with a DOCTYPE is not supported") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise EyelineError(path, f"cannot be read as XML: {error}") from error
    if root.tag != root_tag:
        raise EyelineError(path, f"root element is <{root.tag[:40]}>; expected <{root_tag}>")
    return root


def add_element(parent: Element, tag: str, text: object = "", /, **attributes: object) -> Element:
    """Append a child element. Characters that are illegal in XML become U+FFFD."""
    child = ElementTree.SubElement(
        parent, tag, {k: _sanitize_text(v) for k, v in attributes.items()}
    )
    child.text = _sanitize_text(text)
    return child


def _sanitize_text(value: object) -> str:
    return _ILLEGAL_CHARACTERS.sub("\ufffd", str(value))


def write_xml(root: Element, path: Path) -> None:
    ElementTree.indent(root)
    with write_atomically(path) as temporary_path:
        ElementTree.ElementTree(root).write(temporary_path, "UTF-8", xml_declaration=True)
