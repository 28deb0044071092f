"""Turns console fonts (PSF 1 or 2, gzipped) into the C tables that src/draw/font.h declares."""

import gzip
import struct
import sys
from dataclasses import dataclass

# In the order of font_glyph(): printable ASCII, the upper half of Latin-1, then the replacement.
CHARACTERS = [chr(code) for code in [*range(0x20, 0x7F), *range(0xA0, 0x100)]]

PSF1_MAGIC = b"\x36\x04"
PSF1_512_GLYPHS = 1


@dataclass
class Font:
    width: int
    height: int
    glyphs: dict[str, bytes]


def read_font(path: str) -> Font:
    with gzip.open(path) as file:
        data = file.read()
    if data.startswith(PSF1_MAGIC):
        start, count, size, height, width = 4, 512 if data[2] & PSF1_512_GLYPHS else 256, data[3], data[3], 8
        names = data[start + count * size:].decode("utf-16-le").split("\uffff")
    else:
        start, _, count, size, height, width = struct.unpack_from("<6I", data, 8)
        names = [entry.split(b"\xfe")[0].decode() for entry in data[start + count * size:].split(b"\xff")]
    return Font(width, height, {character: data[start + index * size:][:size]
                                for index in range(count) for character in names[index]})


def hollow_box(font: Font) -> bytes:
    size = (font.width + 7) // 8
    top, bottom = font.height // 5, font.height * 3 // 4 - 1
    edge = "0" + "1" * (font.width - 2)
    sides = "01" + "0" * (font.width - 4) + "1"
    rows = [edge if y in (top, bottom) else sides if top < y < bottom else "" for y in range(font.height)]
    return b"".join(int(row.ljust(size * 8, "0"), 2).to_bytes(size, "big") for row in rows)


def main() -> None:
    print('#include "draw/font.h"')
    for font in map(read_font, sys.argv[1:]):
        name = f"{font.width}x{font.height}"
        box = hollow_box(font)
        print(f"\nstatic const uint8_t glyphs_{name}[] = {{")
        for glyph in [*(font.glyphs.get(character, box) for character in CHARACTERS), box]:
            print("    " + " ".join(f"{byte:#04x}," for byte in glyph))
        print(f"}};\nconst struct face face_{name} = {{{font.width}, {font.height}, glyphs_{name}}};")


if __name__ == "__main__":
    main()
