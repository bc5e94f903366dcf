import struct

import pytest

from cged import InputError
from cged.formats.archives import (
    MAX_ARCHIVE_TEXT_BYTES,
    MAX_XML_TAGS,
    Package,
    read_archive,
    write_archive,
)


def test_read_archive_refuses_large_text():
    data = write_archive({"a.txt": bytes(MAX_ARCHIVE_TEXT_BYTES + 1)})
    with pytest.raises(InputError, match="holds 30,000,001 bytes of text; the limit is"):
        read_archive(data, "a.zip")


def test_read_archive_refuses_understated_size():
    data = write_archive({"a.txt": bytes(100_000)})
    with pytest.raises(InputError, match="damaged"):
        read_archive(data.replace(struct.pack("<I", 100_000), struct.pack("<I", 9)), "a.zip")


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ("<a>" * 5000 + "</a>" * 5000, "depth"),
        ("<a>" + "<b/>" * MAX_XML_TAGS + "</a>", "XML tags; the limit is 1,000,000"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "declares entities"),
        ("<a>", "damaged XML"),
    ],
    ids=["deep", "long", "entity", "truncated"],
)
def test_package_refuses_bad_xml(xml, message):
    with pytest.raises(InputError, match=message):
        Package(write_archive({"_rels/.rels": xml.encode()}), "a.xlsx")
