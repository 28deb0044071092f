#include "tests/unit/firmware/fake_memory.h"
#include "tests/unit/support/test.h"

TEST(ranges_agree_with_a_bitmap)
{
    struct ranges set = {0};
    uint64_t bits = 0;
    uint32_t state = 1;

    for (unsigned step = 0; step < 5000; step++) {
        struct range range;
        uint64_t mask;

        state = state * 1664525 + 1013904223;
        range = range_of((state >> 8) % 52, (state >> 20) % 12);
        mask = ((UINT64_C(1) << range_size(range)) - 1) << range.start;
        if (state >> 31) {
            assert_true(ranges_add(&set, range));
            bits |= mask;
        } else {
            ranges_remove(&set, range);
            bits &= ~mask;
        }
        assert_int_equal(set.count, __builtin_popcountll(bits & ~(bits << 1)));
        assert_int_equal(ranges_total(&set), __builtin_popcountll(bits));
        for (unsigned bit = 0; bit < 64; bit++)
            assert_int_equal(ranges_contain(&set, range_of(bit, 1)), bits >> bit & 1);
    }
}

TEST(a_full_set_loses_its_smallest_range)
{
    struct ranges set = {0};

    for (uint64_t index = 0; index < RANGES_MAX; index++)
        assert_true(ranges_add(&set, range_of(index * 100, index == 7 ? 5 : 10)));
    assert_false(ranges_add(&set, range_of(50, 1)));
    assert_false(ranges_contain(&set, range_of(50, 1)));
    assert_false(ranges_add(&set, range_of(50, 20)));
    assert_true(ranges_contain(&set, range_of(50, 20)));
    assert_false(ranges_contain(&set, range_of(700, 1)));
}

TEST(a_range_never_wraps)
{
    assert_range(range_of(4096, UINT64_MAX), 4096, PHYSICAL_LIMIT);
    assert_int_equal(range_size(range_of(UINT64_MAX, 2)), 0);
}

TEST(no_reservation_is_forgotten)
{
    struct machine machine = {0};

    for (uint64_t index = 0; index < 4 * RANGES_MAX; index++)
        machine_reserve(&machine, range_of(index * index * 8, 1));
    for (uint64_t index = 0; index < 4 * RANGES_MAX; index++)
        assert_true(ranges_contain(&machine.reserved, range_of(index * index * 8, 1)));
}

TEST(options_are_whole_words)
{
    struct machine machine = {0};
    struct bytes value;

    machine_set_command_line(&machine, BYTES_OF("/boot/kernel  diag-serve mode=a=b\0hidden"));
    assert_false(machine_option(&machine, "diag", &value));
    assert_false(machine_option(&machine, "hidden", &value));
    assert_true(machine_option(&machine, "diag-serve", &value));
    assert_int_equal(value.size, 0);
    assert_true(machine_option(&machine, "mode", &value));
    assert_bytes_equal(value, BYTES_OF("a=b"));
}

TEST(boot_words_choose_the_task_and_name_the_slot)
{
    struct machine machine = {0};

    machine_set_command_line(&machine, BYTES_OF("installer slot=ab signer="));
    assert_int_equal(machine.boot.task, BOOT_TASK_SERVE);
    assert_false(machine.boot.slot || machine.boot.has_signer || machine.boot.is_live || machine.boot.from_cd);

    machine_set_command_line(&machine, BYTES_OF("cd live diag diag-serve signer=12"));
    assert_int_equal(machine.boot.task, BOOT_TASK_DIAG_SERVE);
    assert_true(machine.boot.is_live && machine.boot.from_cd && machine.boot.has_signer);

    machine_set_command_line(
        &machine, BYTES_OF("slot=b trial signer=000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"));
    assert_true(machine.boot.slot == 'b' && machine.boot.on_trial && machine.boot.has_signer);
    for (unsigned i = 0; i < MACHINE_SIGNER_SIZE; i++)
        assert_int_equal(machine.boot.signer[i], i);
}

TEST(a_long_command_line_is_cut)
{
    struct machine machine = {0};
    char text[2 * MACHINE_COMMAND_LINE_MAX];

    memset(text, 'x', sizeof text);
    machine_set_command_line(&machine, BYTES(text, sizeof text));
    assert_int_equal(strlen(machine.command_line), MACHINE_COMMAND_LINE_MAX - 1);
}

TEST(virtio_devices_come_from_the_command_line)
{
    struct machine machine = {0};

    machine_set_command_line(&machine, BYTES_OF("virtio_mmio.device=4K@0xd0000000:5:1 virtio_mmio.device= "
                                                "virtio_mmio.device=512@0xd0000000:6 virtio_mmio.device=k@0x:7 "
                                                "virtio_mmio.device=512@0xffffffffffffffff:8 "
                                                "virtio_mmio.device=512@4096 virtio_mmio.device=0x200@8192:9"));
    assert_int_equal(machine.virtio_count, 2);
    assert_int_equal(machine.virtio[0].address, 0xd0000000);
    assert_int_equal(machine.virtio[0].size, 4096);
    assert_int_equal(machine.virtio[0].line.number, 5);
    assert_int_equal(machine.virtio[1].address, 8192);
    assert_int_equal(machine.virtio[1].size, 512);
}

TEST(intx_follows_the_routes_or_a_pcs_firmware)
{
    struct machine machine = {.pci.routes[3][1] = {.number = 36}, .apic.isa_overrides[10] = {.number = 20}};

    assert_int_equal(machine_pci_line(&machine, 3, 2, 10).number, 36);
    assert_int_equal(machine_pci_line(&machine, 3, 0, 10).number, 0);
    assert_int_equal(machine_pci_line(&machine, 3, 5, 10).number, 0);

    machine.pci.has_ports = true;
    assert_int_equal(machine_pci_line(&machine, 1, 1, 10).number, 20);
    assert_int_equal(machine_pci_line(&machine, 1, 1, 11).number, 11);
    assert_false(machine_pci_line(&machine, 1, 1, 11).edge);
    assert_int_equal(machine_pci_line(&machine, 1, 1, 0xff).number, 0);
}
