/* The worker as a Linux process with no C library. linux/sandbox.c starts it, with two descriptors.
 *
 * It reads the size of its heap from the socket, maps its memory, and gives up every system call but
 * reading and writing that socket. A trap is one byte out, and one byte back.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "worker/platform.h"

#define SOCKET 0
#define WINDOW 1

/* From seccomp(2) and the kernel's filter.h and audit.h. */
#define MODE_FILTER     2
#define LOAD_WORD       0x20
#define JUMP_IF_EQUAL   0x15
#define RETURN          0x06
#define ALLOW           0x7fff0000
#define KILL_PROCESS    0x80000000
#define NUMBER_OFFSET   0
#define ARCH_OFFSET     4
#define ARGUMENT_OFFSET 16

#define LAST_ERRNO 4095

struct instruction {
    uint16_t code;
    uint8_t if_true; /* instructions to skip */
    uint8_t if_false;
    uint32_t operand;
};

struct filter {
    uint16_t count;
    const struct instruction *instructions;
};

NORETURN void worker_enter(void);

#if defined(__x86_64__)

#define AUDIT_ARCH 0xc000003e

__asm__(".globl _start\n_start: call worker_enter");

/* The sixth argument is always 0. */
static long system_call(long number, long first, long second, long third, long fourth, long fifth)
{
    register long r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = fifth;
    register long r9 __asm__("r9") = 0;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#elif defined(__aarch64__)

#define AUDIT_ARCH 0xc00000b7

__asm__(".globl _start\n_start: bl worker_enter");

static long system_call(long number, long first, long second, long third, long fourth, long fifth)
{
    register long x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = fourth;
    register long x4 __asm__("x4") = fifth;
    register long x5 __asm__("x5") = 0;
    register long x8 __asm__("x8") = number;

    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    return x0;
}

#endif

static const struct instruction instructions[] = {
    {LOAD_WORD, .operand = ARCH_OFFSET},     {JUMP_IF_EQUAL, 0, 7, AUDIT_ARCH}, {LOAD_WORD, .operand = NUMBER_OFFSET},
    {JUMP_IF_EQUAL, 4, 0, SYS_exit_group},   {JUMP_IF_EQUAL, 1, 0, SYS_read},   {JUMP_IF_EQUAL, 0, 3, SYS_write},
    {LOAD_WORD, .operand = ARGUMENT_OFFSET}, {JUMP_IF_EQUAL, 0, 1, SOCKET},     {RETURN, .operand = ALLOW},
    {RETURN, .operand = KILL_PROCESS},
};

/* The exit status is the error's number, which the parent reports. */
static long or_exit(long result)
{
    if (result < 0 && result >= -LAST_ERRNO)
        system_call(SYS_exit_group, -result, 0, 0, 0, 0);
    return result;
}

static void control(long option, long first, long second)
{
    or_exit(system_call(SYS_prctl, option, first, second, 0, 0));
}

static void *map(size_t size, long flags, long descriptor)
{
    return (void *)or_exit(system_call(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE, flags, descriptor));
}

static void transfer(long number, void *data, long size)
{
    if (or_exit(system_call(number, SOCKET, (long)data, size, 0, 0)) != size)
        system_call(SYS_exit_group, 0, 0, 0, 0, 0);
}

void worker_trap(void)
{
    uint8_t token = 0;

    transfer(SYS_write, &token, sizeof token);
    transfer(SYS_read, &token, sizeof token);
}

void worker_enter(void)
{
    struct filter filter = {ARRAY_SIZE(instructions), instructions};
    size_t heap_size = 0;
    uint8_t token = 0;
    uint8_t *window;
    void *heap;

    control(PR_SET_PDEATHSIG, SIGKILL, 0);
    control(PR_SET_DUMPABLE, 0, 0);
    control(PR_SET_NAME, (long)"keelmq-worker", 0);
    transfer(SYS_read, &heap_size, sizeof heap_size);
    window = map(SANDBOX_WINDOW_SIZE, MAP_SHARED, WINDOW);
    heap = map(heap_size, MAP_PRIVATE | MAP_ANONYMOUS, -1);

    control(PR_SET_NO_NEW_PRIVS, 1, 0);
    control(PR_SET_SECCOMP, MODE_FILTER, (long)&filter);
    transfer(SYS_read, &token, sizeof token);
    worker_main(window, heap, heap_size);
}
