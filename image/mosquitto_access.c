/* Writes who may do what.
 *
 * Mosquitto asks a client's own `topic` lines first, and the `pattern` lines only if those say nothing. Among either, a
 * deny wins. In KeelMQ every deny wins, which differs only where a pattern denies what a topic line grants.
 */
#include "image/mosquitto_acl.h"

/* The lines of one [[acl]] table: those in [first, end) that are patterns, or those that are not. */
struct selection {
    const struct acl_line *first;
    const struct acl_line *end;
    bool patterns;
    bool without_name; /* only those with no %u */
};

static bool is_selected(const struct selection *selection, const struct acl_line *line, unsigned permissions)
{
    return line->is_pattern == selection->patterns && !(selection->without_name && line->needs_name) &&
           line->permissions & permissions;
}

static size_t count_selected(const struct selection *selection, unsigned permissions)
{
    size_t count = 0;

    for (const struct acl_line *line = selection->first; line != selection->end; line = line->next)
        count += is_selected(selection, line, permissions);
    return count;
}

static void write_filters(struct importer *importer, const char *key, const struct selection *selection,
                          unsigned permissions)
{
    bool is_first = true;

    for (const struct acl_line *line = selection->first; line != selection->end; line = line->next) {
        if (!is_selected(selection, line, permissions))
            continue;
        import_write(importer, "%s%s", is_first ? key : "", is_first ? " = [" : ", ");
        import_write_quoted(importer, line->filter);
        is_first = false;
    }
    if (!is_first)
        import_write(importer, "]\n");
}

static void start_rule(struct importer *importer, const char *prefix, struct bytes name)
{
    char memory[KIB];
    struct writer who = writer_of(memory, sizeof memory);

    write_format(&who, "%s%.*s", prefix, BYTES_ARG(name));
    import_write(importer, "\n[[acl]]\nwho = ");
    import_write_quoted(importer, writer_bytes(&who));
    import_write(importer, "\n");
    importer->result.rules++;
}

static void write_rule(struct importer *importer, const char *prefix, struct bytes name, struct selection selection)
{
    if (count_selected(&selection, PERMIT_WRITE | PERMIT_READ | PERMIT_NOTHING) == 0)
        return;
    start_rule(importer, prefix, name);
    write_filters(importer, "publish", &selection, PERMIT_WRITE);
    write_filters(importer, "subscribe", &selection, PERMIT_READ);
    write_filters(importer, "deny", &selection, PERMIT_NOTHING);
}

/* Mosquitto lets no pattern grant to a name with + or #. KeelMQ minds that only where the name is put in. */
static void bar_wildcard_names(struct importer *importer, const char *prefix, const struct acl_line *lines)
{
    static const char *const names[] = {"*+*", "*#*"};
    struct selection selection = {lines, .patterns = true, .without_name = true};

    for (size_t i = 0; i < ARRAY_SIZE(names) && count_selected(&selection, PERMIT_WRITE | PERMIT_READ) > 0; i++) {
        start_rule(importer, prefix, bytes_from_string(names[i]));
        write_filters(importer, "deny", &selection, PERMIT_WRITE | PERMIT_READ);
    }
}

static const struct acl_line *find_grant(const struct acl_line *from, bool is_pattern, struct bytes filter)
{
    while (from && (from->is_pattern != is_pattern || from->permissions == PERMIT_NOTHING ||
                    !acl_may_overlap(from->filter, filter)))
        from = from->next;
    return from;
}

/* A pattern's deny only takes from what patterns grant. One that can take nothing is dropped, and the others are
 * noted where they may now take more. */
static void confine_pattern_denies(struct importer *importer, struct acl_line *lines)
{
    for (struct acl_line *deny = lines; deny; deny = deny->next) {
        if (!deny->is_pattern || deny->permissions != PERMIT_NOTHING)
            continue;
        if (!find_grant(lines, true, deny->filter)) {
            deny->permissions = 0;
            continue;
        }
        for (const struct acl_line *grant = find_grant(lines, false, deny->filter); grant;
             grant = find_grant(grant->next, false, deny->filter))
            import_note(importer, grant->place, "in KeelMQ the deny of line %u wins over this, where both match.",
                        deny->place.line);
    }
}

/* A section is a run of lines under one `user`. */
static const struct acl_line *end_of_section(const struct acl_line *first)
{
    const struct acl_line *end = first;

    while (end && bytes_equal(end->user, first->user))
        end = end->next;
    return end;
}

static bool is_used_by(const struct importer *importer, const struct setting *file, bool nameless)
{
    const struct clientele *all[] = {&importer->certificates, &importer->logins, &importer->anonymous};

    for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
        if (all[i]->listener && all[i]->is_nameless == nameless && settings_agree(all[i]->acl, file))
            return true;
    }
    return false;
}

static void note_unused(struct importer *importer, const struct selection *section)
{
    for (const struct acl_line *line = section->first; line != section->end; line = line->next) {
        if (!line->is_pattern)
            import_note(importer, line->place, "%s",
                        line->user.size > 0
                            ? "this is for a user name, and no port that has this file checks one."
                            : "this is for anonymous clients, and no port that has this file takes them.");
    }
}

/* `prefix` and `everyone` together name the whole namespace. */
static void write_clientele(struct importer *importer, const struct clientele *clientele, const char *prefix,
                            struct bytes everyone)
{
    struct acl_line *lines;

    if (!clientele->listener)
        return;
    if (!clientele->acl) {
        start_rule(importer, prefix, everyone);
        import_write(importer, "publish = [\"#\"]\nsubscribe = [\"#\"]\n");
        import_note(importer, clientele->listener->place,
                    "port %u: with no acl_file, its clients get all topics but those that start with $.",
                    clientele->listener->port);
        return;
    }

    lines = acl_read(importer, clientele->acl);
    if (!lines)
        import_note(importer, clientele->acl->place, "acl_file: no rule came of it, so its clients get no topic.");
    confine_pattern_denies(importer, lines);
    for (struct selection section = {.first = lines}; section.first; section.first = section.end) {
        struct bytes user = section.first->user;

        section.end = end_of_section(section.first);
        if (clientele->is_nameless == (user.size == 0))
            write_rule(importer, prefix, user.size > 0 ? user : everyone, section);
        else if (!is_used_by(importer, clientele->acl, user.size == 0))
            note_unused(importer, &section);
    }
    write_rule(importer, prefix, everyone,
               (struct selection){lines, .patterns = true, .without_name = clientele->is_nameless});
    if (!clientele->is_nameless && (clientele != &importer->logins || importer->has_wildcard_login))
        bar_wildcard_names(importer, prefix, lines);
}

/* A certificate is an operator by its name alone, and Mosquitto's CA may have issued any name. */
static void write_operator(struct importer *importer)
{
    if (importer->certificates.listener)
        import_write(importer,
                     "\n# Name a certificate of your CA here, to use `keelmq admin`.\n[roles]\noperators = []\n");
    else
        import_write(importer, "\n[roles]\noperators = [\"operator\"]\n");
    import_write(importer, "\n[[acl]]\nwho = \"role:operator\"\npublish = [\"$SYS/#\"]\nsubscribe = [\"$SYS/#\"]\n");
}

void mosquitto_write_access(struct importer *importer)
{
    import_write(importer, "\n# As in Mosquitto, every SUBSCRIBE succeeds, and the rules decide what is delivered.\n"
                           "[access]\ndefault_rules = false\naccept_any_filter = true\n");
    write_operator(importer);
    if (importer->logins.listener)
        mosquitto_write_users(importer, importer->logins.passwords);
    write_clientele(importer, &importer->certificates, "cert:", BYTES_OF("*"));
    write_clientele(importer, &importer->logins, "user:", BYTES_OF("*"));
    write_clientele(importer, &importer->anonymous, "anonymous", NO_BYTES);
}
