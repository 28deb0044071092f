#include "kernel/drivers/virtio/console.h"

#define TRANSMIT_QUEUE 1
#define BUFFER_COUNT   8
#define BUFFER_SIZE    2048

bool virtio_console_init(struct virtio_console *console, struct virtio_device *device, struct log_tail *tail)
{
    *console = (struct virtio_console){.output.device = device, .tail = tail};
    if (!virtio_begin(device) || !virtio_agree(device, 0) ||
        !virtio_slots_open(&console->output, device, TRANSMIT_QUEUE, BUFFER_COUNT, BUFFER_SIZE, VIRTIO_NO_CORE)) {
        virtio_console_clear(console);
        return false;
    }
    virtio_start(device);
    log_info(device->env->log, "virtio-console: %s carries the log", device->name);
    return true;
}

void virtio_console_clear(struct virtio_console *console)
{
    if (virtio_abandon(console->output.device))
        virtio_slots_clear(&console->output);
}

struct instant virtio_console_run(struct virtio_console *console)
{
    uint8_t memory[BUFFER_SIZE / 2];
    struct writer text = writer_of(memory, sizeof memory);
    struct writer out;

    if (!log_stream_has_more(&console->stream, console->tail))
        return NEVER;
    if (!virtio_slots_begin(&console->output, &out))
        return virtio_slots_retry(&console->output);

    /* The far end is a terminal, as a serial port's is. */
    log_stream_read(&console->stream, console->tail, &text);
    for (size_t index = 0; index < text.size; index++) {
        if (memory[index] == '\n')
            write_u8(&out, '\r');
        write_u8(&out, memory[index]);
    }
    virtio_slots_send(&console->output, &out);
    return console->output.device->env->now;
}
