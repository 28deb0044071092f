# The screen's font is Debian's Spleen, turned into a source file of the portable core.

PACKAGES_fonts := fonts-spleen python3

FONT_SIZES := 6x12 8x16 12x24 16x32
FONT_FOLDER ?= /usr/share/consolefonts

CORE_SOURCES += build/fonts.c

build/fonts.c: mk/fonts.py mk/draw.mk | build/packages/fonts
	$(call quiet,FONT)$(PYTHON) $< $(FONT_SIZES:%=$(FONT_FOLDER)/spleen-%.psfu.gz) >$@
