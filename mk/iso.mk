# The ISO. docs/iso.md describes what is in it.

PACKAGES_iso := xorriso mtools grub-common $(grub_$(HOST_ARCH))
