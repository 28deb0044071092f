/* What compiled code takes for granted: a way to fail, and the division of 64 bits, which a 32-bit CPU lacks. */
#include <stdarg.h>

#include "kernel/console/console.h"
#include "kernel/console/screen.h"
#include "kernel/panic.h"

uint64_t __udivdi3(uint64_t dividend, uint64_t divisor);
uint64_t __umoddi3(uint64_t dividend, uint64_t divisor);
int64_t __divdi3(int64_t dividend, int64_t divisor);
int64_t __moddi3(int64_t dividend, int64_t divisor);

void panic(const char *format, ...)
{
    static unsigned panics;
    char memory[LOG_LINE_MAX];
    struct writer text = writer_of(memory, sizeof memory);
    va_list arguments;

    __asm__ volatile("cli" : : : "memory");
    if (panics++ == 0) {
        va_start(arguments, format);
        write_format_list(&text, format, arguments);
        va_end(arguments);
        log_announce(console_seize(), "panic: %s", writer_string(&text));
        STATUS_SET(&console_status, outlook, NO_BYTES);
        screen_seize();
        screen_flush();
    }
    for (;;)
        __asm__ volatile("hlt");
}

void assertion_failed(const char *file, int line, const char *condition)
{
    panic("%s:%d: assertion failed: %s", file, line, condition);
}

/* In two steps that the CPU can take. It faults on a divisor of 0, as it should. */
static uint64_t divide_by_word(uint64_t dividend, uint32_t divisor)
{
    uint32_t high = (uint32_t)(dividend >> 32);
    uint32_t remainder = high % divisor;
    uint32_t low = (uint32_t)dividend;

    __asm__("divl %2" : "+a"(low), "+d"(remainder) : "r"(divisor) : "cc");
    return (uint64_t)(high / divisor) << 32 | low;
}

uint64_t __udivdi3(uint64_t dividend, uint64_t divisor)
{
    uint64_t quotient = 0;

    if (divisor <= UINT32_MAX)
        return divide_by_word(dividend, (uint32_t)divisor);
    for (int shift = __builtin_clzll(divisor); shift >= 0; shift--) {
        if (dividend >= divisor << shift) {
            dividend -= divisor << shift;
            quotient |= UINT64_C(1) << shift;
        }
    }
    return quotient;
}

uint64_t __umoddi3(uint64_t dividend, uint64_t divisor)
{
    return dividend - __udivdi3(dividend, divisor) * divisor;
}

static uint64_t negated_if(bool is_negated, uint64_t value)
{
    return is_negated ? -value : value;
}

static uint64_t magnitude(int64_t value)
{
    return negated_if(value < 0, (uint64_t)value);
}

int64_t __divdi3(int64_t dividend, int64_t divisor)
{
    return (int64_t)negated_if((dividend < 0) != (divisor < 0), __udivdi3(magnitude(dividend), magnitude(divisor)));
}

int64_t __moddi3(int64_t dividend, int64_t divisor)
{
    return (int64_t)negated_if(dividend < 0, __umoddi3(magnitude(dividend), magnitude(divisor)));
}
