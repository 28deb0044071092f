#include "worker/calls.h"

#include "worker/platform.h"

struct window *window;

static struct answer call(struct call request)
{
    window->call = request;
    worker_trap();
    return window->answer;
}

enum outcome call_read(enum worker_file file, uint64_t offset, size_t size)
{
    return call((struct call){.number = CALL_READ, .file = file, .offset = offset, .size = (uint32_t)size}).outcome;
}

enum outcome call_write(enum worker_file file, uint64_t offset, size_t size)
{
    return call((struct call){.number = CALL_WRITE, .file = file, .offset = offset, .size = (uint32_t)size}).outcome;
}

enum outcome call_flush(void)
{
    return call((struct call){.number = CALL_FLUSH}).outcome;
}

uint64_t call_size(enum worker_file file)
{
    return call((struct call){.number = CALL_SIZE, .file = file}).value;
}

uint64_t call_random(void)
{
    return call((struct call){.number = CALL_RANDOM}).value;
}

void call_done(enum outcome outcome, size_t data_size, const struct report *report)
{
    call((struct call){.number = CALL_DONE, .result = outcome, .size = (uint32_t)data_size, .report = *report});
}
