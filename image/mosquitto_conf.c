/* Reads mosquitto.conf and the files that it includes, as Mosquitto 2.0 does. */
#include "base/date.h"
#include "base/text.h"
#include "image/mosquitto_options.h"

#define DEFAULT_PORT 1883

struct reading {
    struct importer *importer;
    struct listener *first; /* the one that options belong to before any `listener` line of their file */
    struct listener *last;
    struct setting **next_bridge_line;
    bool has_security;
};

static bool parse_switch(struct bytes word, uint64_t *value)
{
    *value = word_is(word, "true") || word_is(word, "1");
    return *value || word_is(word, "false") || word_is(word, "0");
}

/* To seconds. */
static bool parse_period(struct bytes word, uint64_t *value)
{
    static const char units[] = "hdwmy";
    static const uint32_t hours[] = {1, 24, 7 * 24, 30 * 24, 365 * 24};
    const char *unit = memchr(units, word.data[word.size - 1], ARRAY_SIZE(hours));

    if (!unit || !text_parse_number(bytes_first(word, word.size - 1), 10, UINT32_MAX, value))
        return false;
    *value *= hours[unit - units] * (SECONDS_PER_DAY / 24);
    return true;
}

/* Returns NULL, or what the value must be. */
static const char *parse_value(const struct option *option, struct setting *setting)
{
    struct bytes rest = setting->value;
    struct bytes word = words_take(&rest);

    if (word.size == 0)
        return "a value";
    if (option->kind == OPTION_SWITCH)
        return parse_switch(word, &setting->number) ? NULL : "true or false";
    if (option->kind == OPTION_PERIOD)
        return parse_period(word, &setting->number) ? NULL : "a number with h, d, w, m or y";
    if (option->kind == OPTION_LISTENER || option->kind == OPTION_PORT)
        return text_parse_number(word, 10, UINT16_MAX, &setting->number) ? NULL : "a port, up to 65535,";
    if (option->kind == OPTION_NUMBER)
        return text_parse_number(word, 10, UINT32_MAX, &setting->number) ? NULL : "a whole number";
    return NULL;
}

static void start_listener(struct reading *reading, struct listener **current, const struct setting *line)
{
    struct arena *arena = reading->importer->host->arena;
    struct listener *listener = ARENA_NEW(arena, struct listener);
    struct setting *bind = ARENA_NEW(arena, struct setting);
    struct bytes rest = line->value;

    if (!listener || !bind)
        return;
    words_take(&rest);
    *bind = (struct setting){.name = line->name, .value = words_take(&rest), .place = line->place};
    *listener = (struct listener){.place = line->place, .port = (uint16_t)line->number};
    if (bind->value.size > 0 && bind->value.data[0] != '#')
        listener->slots[SLOT_BIND] = bind;
    reading->last->next = listener;
    reading->last = *current = listener;
}

static void keep(struct reading *reading, struct listener *current, enum slot slot, const struct setting *setting)
{
    struct importer *importer = reading->importer;
    bool is_per_listener = setting_is_on(importer->slots[SLOT_PER_LISTENER]);
    bool is_security = slot >= SLOT_ANONYMOUS && slot < SLOT_PER_LISTENER;
    bool is_of_first = slot == SLOT_PORT || strcmp(setting->name, "bind_address") == 0;
    struct listener *owner = is_of_first ? reading->first : current;
    const struct setting **slots =
        slot < SLOT_ANONYMOUS || (is_security && is_per_listener) ? owner->slots : importer->slots;

    /* Mosquitto does not carry a listener from one file into the next. But such a line was surely meant for the
     * listener before, which it may be there to guard. */
    if (slots == reading->first->slots && reading->last != reading->first && !is_of_first && !slots[SLOT_PORT])
        import_refuse(importer, setting->place,
                      "%s: no `listener` line of this file comes before it. Move it below its listener.",
                      setting->name);
    if (slot == SLOT_PER_LISTENER && reading->has_security && setting_is_on(setting) != is_per_listener)
        import_refuse(importer, setting->place,
                      "per_listener_settings comes after a security option. Move it to the top, as Mosquitto asks.");
    reading->has_security |= is_security;
    if (slots[slot] && strcmp(slots[slot]->name, setting->name) == 0 && !settings_agree(slots[slot], setting) &&
        !setting->reason)
        import_note(importer, slots[slot]->place, "%s: it is set again at %s:%u, and that holds.", setting->name,
                    setting->place.file, setting->place.line);
    slots[slot] = setting;
}

static void keep_for_bridge(struct reading *reading, struct setting *setting)
{
    *reading->next_bridge_line = setting;
    reading->next_bridge_line = &setting->next;
}

static bool is_conf(struct bytes name)
{
    return name.size > strlen(".conf") && word_is(bytes_after(name, name.size - strlen(".conf")), ".conf");
}

static void read_file(struct reading *reading, const char *path, struct mosquitto_place named_at);

static void include(struct reading *reading, const struct setting *line)
{
    if (strcmp(line->place.file, reading->first->place.file) != 0) {
        import_note(reading->importer, line->place, "include_dir: Mosquitto heeds it only in the main file.");
        return;
    }
    for (const char *const *path = import_list(reading->importer, line, is_conf); *path; path++) {
        if (strcmp(*path, line->place.file) == 0)
            import_refuse(reading->importer, line->place, "include_dir: the folder holds this very file. Move one.");
        else
            read_file(reading, *path, line->place);
    }
}

/* An unknown option is an error, since it might be one that keeps clients out. */
static const struct option *identify(struct importer *importer, struct bytes name, struct mosquitto_place place)
{
    const struct option *option = option_find(name);

    if (!option && bytes_contain(name, '\t'))
        import_refuse(importer, place, "a tab follows the option. Mosquitto takes only spaces there; write one.");
    else if (!option && (bytes_contain(name, ':') || name.size > 40))
        import_refuse(importer, place, "this is no option of Mosquitto 2.0. Name its mosquitto.conf.");
    else if (!option)
        import_refuse(importer, place,
                      "`%.*s` is no option of Mosquitto 2.0. Did you mean %s? If not, remove the line.",
                      BYTES_ARG(name), option_nearest(name));
    return option;
}

static void read_line(struct reading *reading, struct listener **current, struct bytes line,
                      struct mosquitto_place place)
{
    struct importer *importer = reading->importer;
    struct bytes name = words_take(&line);
    const struct option *option = identify(importer, name, place);
    struct setting *setting = option ? ARENA_NEW(importer->host->arena, struct setting) : NULL;
    const char *expected;

    if (!setting)
        return;
    *setting = (struct setting){.name = option->name, .value = line, .place = place, .reason = option->reason};
    if (option->harmless && word_is(words_take(&line), option->harmless))
        return;
    if (option->kind == OPTION_DROPPED) {
        import_note(importer, place, "%.*s: %s.", QUOTED(name), option->reason);
        return;
    }

    expected = parse_value(option, setting);
    if (expected)
        import_refuse(importer, place, "%s: write %s after it.", option->name, expected);
    else if (option->kind == OPTION_LISTENER)
        start_listener(reading, current, setting);
    else if (option->kind == OPTION_INCLUDE)
        include(reading, setting);
    else if (option->slot == SLOT_BRIDGE)
        keep_for_bridge(reading, setting);
    else
        keep(reading, *current, option->slot, setting);
}

static void read_file(struct reading *reading, const char *path, struct mosquitto_place named_at)
{
    struct lines lines = import_open(reading->importer, path, named_at);
    struct listener *current = reading->first;

    for (struct bytes line; lines_next(reading->importer, &lines, &line);)
        read_line(reading, &current, line, lines.place);
}

/* The first listener exists if it was given a port, an address or credentials, or if there is no other. */
static struct listener *settle_first(struct importer *importer, struct listener *first)
{
    const struct setting *const *slots = first->slots;
    const struct setting *sign = slots[SLOT_PORT] ?: slots[SLOT_BIND] ?: slots[SLOT_CERT] ?: slots[SLOT_PASSWORDS];

    first->port = slots[SLOT_PORT] ? (uint16_t)slots[SLOT_PORT]->number : DEFAULT_PORT;
    first->is_implied = !first->next && !slots[SLOT_PORT] && !slots[SLOT_BIND];
    if (sign)
        first->place = sign->place;
    if (sign || !first->next)
        return first;
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        if (slots[slot])
            import_note(importer, slots[slot]->place,
                        "%s: it comes before any listener of its file, and holds for none.", slots[slot]->name);
    }
    return first->next;
}

void mosquitto_read_configuration(struct importer *importer, const char *path)
{
    struct listener *first = ARENA_NEW(importer->host->arena, struct listener);
    struct reading reading = {importer, first, first, &importer->bridge_lines, .has_security = false};

    if (!first)
        return;
    first->place.file = path;
    read_file(&reading, path, first->place);
    importer->listeners = settle_first(importer, first);

    /* From here on, a listener has all that holds for it. */
    for (struct listener *listener = importer->listeners; listener; listener = listener->next) {
        for (enum slot slot = SLOT_ANONYMOUS; slot < SLOT_COUNT; slot++)
            listener->slots[slot] = listener->slots[slot] ?: importer->slots[slot];
    }
}
