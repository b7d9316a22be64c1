import gzip
import random
import zlib

import pytest

from opclock.io.source import Source

CONTENT = random.Random(0).randbytes(60_000).hex().encode()
WHOLE = gzip.compress(CONTENT)
CUT = WHOLE[:40_000]


def before_a_bad_block():
    packer = zlib.compressobj(wbits=31)
    return packer.compress(CONTENT) + packer.flush(zlib.Z_FULL_FLUSH) + b"\xff" * 99


CASES = {
    "whole": (WHOLE, CONTENT, False),
    "two members": (WHOLE + WHOLE, CONTENT * 2, False),
    "an empty member": (gzip.compress(b"") + WHOLE, CONTENT, False),
    "padding": (WHOLE + bytes(50_000) + WHOLE + bytes(9), CONTENT * 2, False),
    "compressed twice": (gzip.compress(WHOLE), CONTENT, False),
    "text after the end": (WHOLE + b"saved by a script", CONTENT, True),
    "a wrong checksum": (WHOLE[:-8] + bytes(8), CONTENT, True),
    "a bad block": (before_a_bad_block(), CONTENT, True),
    "cut": (CUT, zlib.decompressobj(31).decompress(CUT), True),
}


@pytest.mark.parametrize("case", CASES)
def test_gzip_gives_every_byte_before_the_damage(tmp_path, case):
    stored, content, is_cut = CASES[case]
    (tmp_path / "file.gz").write_bytes(stored)
    source = Source(str(tmp_path / "file.gz"))
    assert source.read_bytes() == content
    assert source.cut_short == is_cut
