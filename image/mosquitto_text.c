/* The importer's reading of lines, its notes, and its output. */
#include "base/order.h"
#include "base/text.h"
#include "base/utf8.h"
#include "image/encoding.h"
#include "image/mosquitto_model.h"

#define TEXT_MAX    (8 * KIB) /* of a note, or of one formatted piece of output */
#define ESCAPE_SIZE 6

PRINTF(4, 0)
static void add_note(struct importer *importer, struct mosquitto_place place, bool is_error, const char *format,
                     va_list arguments)
{
    struct mosquitto_note *note = ARENA_NEW(importer->host->arena, struct mosquitto_note);
    char memory[TEXT_MAX];
    struct writer text = writer_of(memory, sizeof memory);
    struct bytes copy;

    write_format_list(&text, format, arguments);
    copy = arena_copy(importer->host->arena, writer_bytes(&text));
    if (!note || !copy.data)
        return;
    *note = (struct mosquitto_note){importer->result.notes, place, is_error, (const char *)copy.data};
    importer->result.notes = note;
}

void import_note(struct importer *importer, struct mosquitto_place place, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_note(importer, place, false, format, arguments);
    va_end(arguments);
}

void import_refuse(struct importer *importer, struct mosquitto_place place, const char *format, ...)
{
    va_list arguments;

    importer->errors++;
    va_start(arguments, format);
    add_note(importer, place, true, format, arguments);
    va_end(arguments);
}

static int compare_notes(const void *first, const void *second)
{
    const struct mosquitto_note *a = first;
    const struct mosquitto_note *b = second;
    int order = strcmp(a->place.file, b->place.file);

    order = order ?: (a->place.line > b->place.line) - (a->place.line < b->place.line);
    return order ?: strcmp(a->text, b->text);
}

/* A file that serves two namespaces is read twice, so repeats are dropped. */
void import_sort_notes(struct importer *importer)
{
    struct mosquitto_note **head = &importer->result.notes;
    const void **sorted;
    size_t count = 0;

    for (const struct mosquitto_note *note = *head; note; note = note->next)
        count++;
    sorted = arena_alloc(importer->host->arena, count + 1, sizeof *sorted);
    if (!sorted)
        return;
    for (size_t i = 0; *head; *head = (*head)->next)
        sorted[i++] = *head;
    order_sort(sorted, count, compare_notes);
    while (count-- > 0) {
        struct mosquitto_note *note = (struct mosquitto_note *)sorted[count];

        if (*head && compare_notes(note, *head) == 0)
            continue;
        note->next = *head;
        *head = note;
    }
}

static void make_room(struct importer *importer, size_t size)
{
    struct writer *toml = &importer->toml;
    size_t capacity = 2 * (toml->size + size);
    uint8_t *memory = toml->capacity - toml->size < size ? arena_alloc(importer->host->arena, capacity, 1) : NULL;

    if (!memory)
        return;
    bytes_copy(memory, writer_bytes(toml));
    toml->data = memory;
    toml->capacity = capacity;
}

void import_write(struct importer *importer, const char *format, ...)
{
    va_list arguments;

    make_room(importer, TEXT_MAX);
    va_start(arguments, format);
    write_format_list(&importer->toml, format, arguments);
    va_end(arguments);
}

void import_write_quoted(struct importer *importer, struct bytes text)
{
    make_room(importer, ESCAPE_SIZE * text.size + 2);
    encoding_write_quoted(&importer->toml, text);
}

const char *import_locate(struct importer *importer, const struct setting *setting)
{
    struct bytes written = arena_copy(importer->host->arena, setting->value);

    return written.data ? importer->host->locate(importer->host, (const char *)written.data) : "";
}

static int folded(char letter)
{
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : (uint8_t)letter;
}

/* Letter by letter, with each capital just before its small letter: A.conf, a.conf, B.conf. */
static int compare_names(const void *first, const void *second)
{
    const char *a = first;
    const char *b = second;

    while (*a && *a == *b) {
        a++;
        b++;
    }
    return folded(*a) - folded(*b) ?: *a - *b;
}

const char *const *import_list(struct importer *importer, const struct setting *folder,
                               bool (*wants)(struct bytes name))
{
    static const char *const none[] = {NULL};
    struct mosquitto_host *host = importer->host;
    const char *path = import_locate(importer, folder);
    const char **names = NULL;
    size_t count = 0;
    size_t kept = 0;
    const char *failure = host->list_folder(host, path, &names, &count);
    const char **paths = failure ? NULL : arena_alloc(host->arena, count + 1, sizeof *paths);

    if (failure)
        import_refuse(importer, folder->place, "cannot read the folder %s: %s. Put it beside the configuration.", path,
                      failure);
    for (size_t i = 0; paths && i < count; i++) {
        size_t size = strlen(path) + strlen(names[i]) + sizeof "/";
        struct writer joined = writer_of(arena_alloc(host->arena, size, 1), size);

        if (!joined.data || !wants(bytes_from_string(names[i])))
            continue;
        write_format(&joined, "%s/%s", path, names[i]);
        paths[kept++] = writer_string(&joined);
    }
    order_sort((const void **)paths, kept, compare_names);
    return paths ? (const char *const *)paths : none;
}

struct lines import_open(struct importer *importer, const char *path, struct mosquitto_place named_at)
{
    struct lines lines = {.place.file = path};
    const char *failure = importer->host->read_file(importer->host, path, &lines.rest);

    if (failure) {
        import_refuse(importer, named_at, "cannot read %s: %s. Check the path, and that you may read the file.", path,
                      failure);
        return (struct lines){0};
    }
    lines.rest = encoding_to_utf8(importer->host->arena, lines.rest);
    if (bytes_start_with(lines.rest, BYTES_OF(UTF8_BYTE_ORDER_MARK)))
        lines.rest = bytes_after(lines.rest, strlen(UTF8_BYTE_ORDER_MARK));
    return lines;
}

bool lines_next(struct importer *importer, struct lines *lines, struct bytes *line)
{
    while (lines->rest.size > 0) {
        *line = text_trim(bytes_split(&lines->rest, '\n'));
        lines->place.line++;
        if (bytes_contain(*line, '\r'))
            import_refuse(importer, lines->place,
                          "a carriage return is inside the line. Save the file with LF or CRLF.");
        else if (line->size == 0 || line->data[0] == '#')
            continue;
        else if (!utf8_is_text(*line))
            import_refuse(importer, lines->place, "this line is not UTF-8 text. Save the file as UTF-8.");
        else
            return true;
    }
    return false;
}

struct bytes words_take(struct bytes *rest)
{
    struct bytes word = bytes_split(rest, ' ');

    *rest = text_trim(*rest);
    return word;
}
