# The ISO. docs/iso.md describes what is in it.

PACKAGES_iso := xorriso mtools grub-common $(grub_$(HOST_ARCH))
PACKAGES_iso-test := dosfstools

LOADERS := bios-boot.img bios-core.img BOOTX64.EFI BOOTAA64.EFI

# What an ISO's kit holds before the configuration, and so what an update puts on a disk.
KIT_FILES := $(KERNELS:build/%=build/iso/%.gz) mk/iso/start.cfg mk/iso/slots.cfg build/iso/keys $(LOADERS:%=build/iso/disk/%)

ISO_NEEDS := mk/iso/image.sh mk/iso/menu.cfg $(LOADERS:%=build/iso/cd/%) build/iso/cd/preview.gz build/keelmq

# $(call make_iso,KIT FILES,CONFIGURATION BLOB OR NOTHING,OUTPUT)
make_iso = mk/iso/image.sh build/keelmq build/iso/cd $3 '$2' $1

$(addprefix build/iso/%/,$(LOADERS)): mk/iso/loaders.sh mk/iso/grub.sh mk/iso/slots.cfg mk/iso/console.cfg \
        | build/packages/iso
	$(call quiet,GRUB)mk/iso/loaders.sh $* build/iso/$*

compress = $(call quiet,GZIP)mkdir -p $(@D) && gzip --no-name --stdout $< >$@

build/iso/%.gz: build/%
	$(compress)

build/iso/cd/preview.gz: build/preview
	$(compress)

# The keys that these kernels know, as the manual's tables have them.
build/iso/keys: build/keelmq
	@mkdir -p $(@D)
	@$< config schema --markdown | awk -F'`' '/^###/ { table = $$2; gsub(/[][]/, "", table) } \
	    /^\| `/ { print (table ? table "." : "") $$2 }' >$@

build/template.iso: $(KIT_FILES) $(ISO_NEEDS)
	$(call quiet,ISO)$(call make_iso,$(KIT_FILES),,$@)

.PHONY: iso test-iso

ifdef CONFIG
OUTPUT ?= build/keelmq.iso

iso: $(KIT_FILES) $(ISO_NEEDS)
	@blob=$$(mktemp -d)/blob; trap 'rm -rf "$${blob%/*}"' EXIT; \
	    build/keelmq config pack '$(CONFIG)' -o "$$blob" $(PACK_FLAGS) >/dev/null && \
	    $(call make_iso,$(KIT_FILES),'"$$blob"','$(OUTPUT)') && echo '$(OUTPUT)'
else
iso: build/template.iso ## build the template ISO; with CONFIG=FILE, build/keelmq.iso with that configuration
endif

ISO_TEST_NEEDS := build/template.iso build/packages/iso-test $(ARCHES:%=build/test-kernel-%)

test-system: $(ISO_TEST_NEEDS)

test-iso: $(ISO_TEST_NEEDS) build/packages/test ## install, update and fall back in all three firmware modes
	$(PYTHON) -m pytest tests/system/test_iso.py tests/system/test_preview.py \
	    -m 'matrix or not matrix' -n $(shell nproc) $(PYTEST_ARGS)
