#include "kernel/drivers/ps2.h"

#include "kernel/console/keys.h"
#include "kernel/interrupt.h"
#include "kernel/io.h"

#define PORT_DATA    0x60
#define PORT_STATUS  0x64
#define PORT_COMMAND 0x64
#define ISA_LINE     1

#define STATUS_HAS_BYTE   0x01
#define STATUS_BUSY       0x02
#define STATUS_FROM_MOUSE 0x20
#define STATUS_ABSENT     0xff

#define COMMAND_SET_MODE 0x60
#define MODE_INTERRUPT   0x01
#define MODE_SYSTEM      0x04
#define MODE_NO_MOUSE    0x20
#define MODE_TRANSLATE   0x40 /* to scan code set 1 */
#define KEYBOARD_ENABLE  0xf4

#define BUSY_POLLS 10000
#define BYTES_MAX  64 /* in one call, should the controller never run dry */

static struct line line;
static struct key_decoder decoder;
static bool has_more;

static bool send(uint16_t port, uint8_t byte)
{
    for (unsigned poll = 0; poll < BUSY_POLLS; poll++) {
        if (!(port_read8(PORT_STATUS) & STATUS_BUSY)) {
            port_write8(port, byte);
            return true;
        }
    }
    return false;
}

bool ps2_open(const struct machine *machine)
{
    if (port_read8(PORT_STATUS) == STATUS_ABSENT || !send(PORT_COMMAND, COMMAND_SET_MODE) ||
        !send(PORT_DATA, MODE_INTERRUPT | MODE_SYSTEM | MODE_NO_MOUSE | MODE_TRANSLATE) ||
        !send(PORT_DATA, KEYBOARD_ENABLE))
        return false;

    line = machine->apic.isa_overrides[ISA_LINE];
    if (line.number == 0)
        line = (struct line){.number = ISA_LINE, .edge = true};
    has_more = interrupt_route_line(line, 0); /* no edge comes until what is waiting has been read */
    return true;
}

bool ps2_has_interrupted(void)
{
    has_more |= interrupt_line_fired(line);
    return has_more;
}

unsigned ps2_read(void)
{
    unsigned key = KEY_NONE;

    for (unsigned count = 0; key == KEY_NONE && count < BYTES_MAX; count++) {
        uint8_t status = port_read8(PORT_STATUS);
        uint8_t byte;

        if (!(status & STATUS_HAS_BYTE))
            break;
        byte = port_read8(PORT_DATA);
        if (!(status & STATUS_FROM_MOUSE))
            key = keys_from_scan_code(&decoder, byte);
    }
    has_more = key != KEY_NONE;
    return key;
}
