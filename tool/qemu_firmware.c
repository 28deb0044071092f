#include "tool/qemu_firmware.h"

#include "tool/files.h"

/* Where Debian and Ubuntu, Fedora, and Arch Linux put builds without Secure Boot. */
static const struct place {
    const char *arch;
    const char *code;
    const char *variables;
} places[] = {
    {"x86_64", "/usr/share/OVMF/OVMF_CODE_4M.fd", "/usr/share/OVMF/OVMF_VARS_4M.fd"},
    {"x86_64", "/usr/share/edk2/ovmf/OVMF_CODE.fd", "/usr/share/edk2/ovmf/OVMF_VARS.fd"},
    {"x86_64", "/usr/share/edk2/x64/OVMF_CODE.4m.fd", "/usr/share/edk2/x64/OVMF_VARS.4m.fd"},
    {"aarch64", "/usr/share/AAVMF/AAVMF_CODE.fd", "/usr/share/AAVMF/AAVMF_VARS.fd"},
    {"aarch64", "/usr/share/edk2/aarch64/QEMU_CODE.fd", "/usr/share/edk2/aarch64/QEMU_VARS.fd"},
};

bool qemu_firmware_find(struct tool *tool, const char *arch, struct qemu_firmware *out)
{
    bool is_pc = strcmp(arch, "x86_64") == 0;

    *out = (struct qemu_firmware){0};
    if (strcmp(tool_flag(tool, FLAG_FIRMWARE, is_pc ? "bios" : "uefi"), "bios") == 0)
        return is_pc || tool_refuse("Leave --firmware out.", "%s has no BIOS.", arch);

    for (const struct place *place = places; place < places + ARRAY_SIZE(places); place++) {
        if (strcmp(place->arch, arch) == 0 && files_is_regular(place->code) && files_is_regular(place->variables)) {
            out->code = tool_format(tool, "if=pflash,format=raw,readonly=on,file=%s", place->code);
            out->variables = tool_format(tool, "if=pflash,format=raw,snapshot=on,file=%s", place->variables);
            return true;
        }
    }
    return tool_refuse(
        tool_format(tool, "Install it (on Debian: apt install %s).", is_pc ? "ovmf" : "qemu-efi-aarch64"),
        "cannot find UEFI firmware for %s.", arch);
}
