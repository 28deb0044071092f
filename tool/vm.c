/* `keelmq vm`: starts QEMU, relays what it writes, and ends it.
 *
 * QEMU gets no terminal and a session of its own, so only the tool hears Ctrl-C and the terminal's modes never change.
 * The exception is an ISO, whose menu and installer need keys.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "config/ports.h"
#include "tool/backlog.h"
#include "tool/files.h"
#include "tool/hint.h"
#include "tool/image.h"
#include "tool/qemu.h"

#define RELAY_SIZE      (4 * KIB)
#define LINE_START_SIZE 64
#define LAST_WORDS_MS   2000 /* for the rest of a panic's report, should its last line not come */
#define SHUTDOWN_MS     5000
#define EXIT_NO_PROGRAM 127 /* as shells have it */

#define NO_INPUT  "/dev/null"
#define OUR_INPUT "/proc/self/fd/0" /* opened anew, since QEMU makes it non-blocking */

enum watched {
    WATCH_SIGNALS,
    WATCH_SERIAL,
    WATCH_COMPLAINTS,
    WATCH_COUNT,
};

struct vm {
    struct tool *tool;
    pid_t qemu;
    struct pollfd watched[WATCH_COUNT];
    const char *hint;
    struct writer line; /* the start of the serial line that is arriving */
    bool has_failed;
    struct instant deadline; /* once it has failed */
    bool is_on_trial;        /* a failure is followed by a reset, and the disk's other slot */
    bool is_powering_off;
    bool is_resetting; /* by its last line. QEMU ends at any other reset of a kernel that it has loaded. */
    struct qemu_command command;
    const char *input;
};

static bool check_port(const struct config_listener *listener)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)*listener->port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_free = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, (struct sockaddr *)&address, sizeof address) == 0;

    if (!is_free)
        tool_refuse(errno == EADDRINUSE ? "Stop the program that has it, or choose another port in the configuration."
                                        : "Choose another port in the configuration; those below 1024 need privileges.",
                    "cannot listen on 127.0.0.1:%u (%s): %s.", *listener->port, listener->key, strerror(errno));
    if (fd >= 0)
        close(fd);
    return is_free;
}

static bool check_ports(const struct config *config)
{
    struct config_listener listeners[CONFIG_PORTS_MAX];
    size_t count = config_ports(config, listeners);
    bool all_free = true;

    for (size_t i = 0; i < count; i++)
        all_free &= check_port(&listeners[i]);
    return all_free;
}

static bool refuse_start(void)
{
    return tool_refuse("Check this computer's limits on processes, files and memory.", "cannot start QEMU: %s.",
                       strerror(errno));
}

NORETURN static void become_qemu(const struct qemu_command *command, pid_t parent, const char *input_path, int serial,
                                 int complaints)
{
    int input = open(input_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    sigset_t none;

    if (input < 0)
        input = open(NO_INPUT, O_RDONLY | O_CLOEXEC);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent || input < 0 || dup2(input, STDIN_FILENO) < 0 ||
        dup2(serial, STDOUT_FILENO) < 0 || dup2(complaints, STDERR_FILENO) < 0)
        _exit(EXIT_FAILED);
    execvp(command->words.items[0], (char *const *)command->words.items);
    tool_complain("keelmq: cannot run %s: %s.", command->words.items[0], strerror(errno));
    tool_complain("  Install QEMU (on Debian: apt install %s), or use `keelmq serve`.", command->package);
    _exit(EXIT_NO_PROGRAM);
}

static bool start_qemu(struct vm *vm)
{
    pid_t parent = getpid();
    int serial[2];
    int complaints[2];

    if (pipe2(serial, O_CLOEXEC) != 0 || pipe2(complaints, O_CLOEXEC) != 0)
        return refuse_start();

    vm->qemu = fork();
    if (vm->qemu < 0)
        return refuse_start();
    if (vm->qemu == 0)
        become_qemu(&vm->command, parent, vm->input, serial[1], complaints[1]);
    close(serial[1]);
    close(complaints[1]);
    vm->watched[WATCH_SERIAL] = (struct pollfd){serial[0], .events = POLLIN};
    vm->watched[WATCH_COMPLAINTS] = (struct pollfd){complaints[0], .events = POLLIN};
    return true;
}

static bool start(struct vm *vm)
{
    sigset_t stops;

    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    vm->watched[WATCH_SIGNALS] = (struct pollfd){signalfd(-1, &stops, SFD_CLOEXEC), .events = POLLIN};
    return vm->watched[WATCH_SIGNALS].fd >= 0 ? start_qemu(vm) : refuse_start();
}

static struct instant now(struct vm *vm)
{
    system_read_clocks(&vm->tool->system);
    return vm->tool->system.env.now;
}

static void fail_within(struct vm *vm, uint64_t ms)
{
    vm->has_failed = true;
    vm->deadline = instant_plus_ms(now(vm), ms);
}

static void look_for_failure(struct vm *vm, struct bytes line)
{
    if (bytes_start_with(line, BYTES_OF("panic")))
        fail_within(vm, LAST_WORDS_MS);
    if (bytes_start_with(line, BYTES_OF("refusing to ")) || bytes_start_with(line, BYTES_OF("KEELMQ HALTED")))
        fail_within(vm, 0);
}

/* Only the start of a line counts. A client's words can be anywhere else in the log, and must not stop the broker. */
static void end_line(struct vm *vm)
{
    struct bytes line = writer_bytes(&vm->line);

    if (bytes_start_with(line, BYTES_OF("config: fingerprint"))) /* before anyone is told to connect */
        backlog_widen(vm->qemu);
    if (bytes_start_with(line, BYTES_OF("KEELMQ READY"))) {
        fputs(vm->hint, stdout);
        vm->hint = "";
    }
    if (bytes_start_with(line, BYTES_OF("boot: ")))
        vm->is_on_trial = bytes_start_with(line, BYTES_OF("boot: trying the update"));
    if (bytes_start_with(line, BYTES_OF("KEELMQ POWERING OFF")))
        vm->is_powering_off = true;
    vm->is_resetting = bytes_start_with(line, BYTES_OF("KEELMQ RESETTING"));
    if (!vm->is_on_trial)
        look_for_failure(vm, line);
    vm->line = writer_of(vm->line.data, vm->line.capacity);
}

static void relay(struct vm *vm, enum watched which)
{
    uint8_t data[RELAY_SIZE];
    ssize_t count = vm->watched[which].revents ? read(vm->watched[which].fd, data, sizeof data) : -1;

    if (count == 0) {
        close(vm->watched[which].fd);
        vm->watched[which].fd = -1;
    }
    if (count > 0 && which == WATCH_COMPLAINTS)
        fwrite(data, 1, (size_t)count, stderr);
    for (ssize_t i = 0; i < count && which == WATCH_SERIAL; i++) {
        putchar(data[i]);
        if (data[i] == '\n')
            end_line(vm);
        else if (data[i] != '\r') /* GRUB puts it after the line feed */
            write_u8(&vm->line, data[i]);
    }
    fflush(stdout);
}

/* Returns true when QEMU should be stopped, and false when it has ended by itself. */
static bool watch(struct vm *vm)
{
    while (vm->watched[WATCH_SERIAL].fd >= 0 || vm->watched[WATCH_COMPLAINTS].fd >= 0) {
        int timeout_ms = vm->has_failed ? (int)(instant_us_between(now(vm), vm->deadline) / US_PER_MS) : -1;

        if (timeout_ms == 0)
            return true;
        if (poll(vm->watched, WATCH_COUNT, timeout_ms) <= 0)
            continue;
        relay(vm, WATCH_SERIAL);
        relay(vm, WATCH_COMPLAINTS);
        if (vm->watched[WATCH_SIGNALS].revents)
            return true;
    }
    return false;
}

/* Asks first, so that QEMU closes its files. Its end shows as the hang-up of its pipe. */
static void stop(struct vm *vm)
{
    struct pollfd end = {.fd = vm->watched[WATCH_COMPLAINTS].fd};

    kill(vm->qemu, SIGTERM);
    if (poll(&end, 1, SHUTDOWN_MS) <= 0)
        kill(vm->qemu, SIGKILL);
}

static enum exit_code supervise(struct vm *vm)
{
    bool stopped;
    int status = 0;

    for (;;) {
        stopped = watch(vm);
        if (stopped)
            stop(vm);
        waitpid(vm->qemu, &status, 0);
        if (stopped || status != 0 || vm->has_failed || !vm->is_resetting)
            break;
        vm->is_resetting = false;
        if (!start_qemu(vm))
            return EXIT_FAILED;
    }
    stopped |= vm->is_powering_off && status == 0;
    if (vm->has_failed)
        tool_refuse("The reason is in its last lines, above.", "the kernel has stopped.");
    else if (!stopped && WIFSIGNALED(status))
        tool_refuse("Check that this computer has enough memory.", "QEMU was ended by signal %d.", WTERMSIG(status));
    else if (!stopped && WEXITSTATUS(status) != EXIT_NO_PROGRAM)
        tool_refuse("If there is a reason, it is above.", "QEMU ended by itself, with status %d.", WEXITSTATUS(status));
    return stopped && !vm->has_failed ? EXIT_DONE : EXIT_FAILED;
}

/* The blob holds the server's key, so QEMU inherits it in memory and no file ever has it.
 * It stays open, for a reboot. */
static bool boot(struct vm *vm, const struct loaded *loaded)
{
    int blob = memfd_create("keelmq-configuration", 0);

    if (blob < 0)
        return refuse_start();
    return (files_write_all(blob, loaded->blob) || refuse_start()) &&
           qemu_command_for(vm->tool, loaded->config, tool_format(vm->tool, "/proc/self/fd/%d", blob), &vm->command) &&
           check_ports(loaded->config) && start(vm);
}

/* A job in the background must not take the terminal's keys. */
static bool boot_by_firmware(struct vm *vm, const struct config *config)
{
    if (tool_has_flag(vm->tool, FLAG_ISO) && (!isatty(STDIN_FILENO) || tcgetpgrp(STDIN_FILENO) == getpgrp()))
        vm->input = OUR_INPUT;
    return qemu_command_for(vm->tool, config, NULL, &vm->command) && (!config || check_ports(config)) && start(vm);
}

static bool load_and_boot(struct vm *vm, bool by_firmware)
{
    struct tool *tool = vm->tool;
    struct address loopback = address_from_ipv4(INADDR_LOOPBACK);
    struct loaded loaded;
    bool started;

    if (!(tool->invocation.operand ? load_configuration : image_load_booted)(tool, &loaded))
        return false;
    vm->hint = loaded.config ? hint_for(tool, &loaded, &loopback) : "";
    started = by_firmware || !loaded.config ? boot_by_firmware(vm, loaded.config) : boot(vm, &loaded);
    if (loaded.config)
        load_free(tool, &loaded);
    return started;
}

enum exit_code vm_run(struct tool *tool)
{
    struct vm vm = {tool, .line = writer_of(tool_alloc(tool, LINE_START_SIZE, 1), LINE_START_SIZE), .input = NO_INPUT};
    bool by_firmware = !tool->invocation.operand || tool_has_flag(tool, FLAG_FIRMWARE);
    struct termios modes;
    bool has_terminal = tcgetattr(STDIN_FILENO, &modes) == 0;
    enum exit_code code;

    if (tool_has_flag(tool, FLAG_DISK_DEVICE) && !tool_has_flag(tool, FLAG_DISK))
        return command_misused(tool, "--disk-device needs --disk.");
    if (tool->invocation.operand && tool_has_flag(tool, FLAG_ISO))
        return command_misused(tool, "--iso takes no CONFIG; `keelmq image build` puts one into the ISO.");
    if (by_firmware && tool_has_flag(tool, FLAG_KERNEL))
        return command_misused(tool, "an ISO or an installed disk brings its own kernel, so leave --kernel out.");
    if (by_firmware && !tool_has_flag(tool, FLAG_ISO) && !tool_has_flag(tool, FLAG_DISK))
        return command_misused(tool, "--firmware needs --iso, or an installed --disk.");

    code = load_and_boot(&vm, by_firmware) ? supervise(&vm) : EXIT_FAILED;
    if (has_terminal && strcmp(vm.input, OUR_INPUT) == 0) /* QEMU restores them, unless it is killed */
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    return code;
}
