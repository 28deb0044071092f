/* The password file becomes [[user]] tables, with the hashes as they are. */
#include "base/identity.h"
#include "base/order.h"
#include "base/text.h"
#include "crypto/password.h"
#include "image/mosquitto_model.h"

struct user {
    struct bytes name;
    struct bytes hash;
    struct mosquitto_place place;
};

static int compare_users(const void *a, const void *b)
{
    return order_of_bytes(((const struct user *)a)->name, ((const struct user *)b)->name);
}

static size_t count_lines(struct bytes text)
{
    size_t count = 0;

    for (; text.size > 0; count++)
        bytes_split(&text, '\n');
    return count;
}

/* Returns NULL, or why the user cannot be carried over. */
static const char *check_user(const struct user *user, bool is_repeated)
{
    if (is_repeated)
        return "it is in the file more than once. Keep one line";
    if (user->name.size == 0 || user->name.size > IDENTITY_NAME_MAX)
        return "KeelMQ takes names of 1 to 255 bytes";
    if (password_hash_cost(user->hash) > 0)
        return NULL;
    if (bytes_start_with(user->hash, BYTES_OF("$argon2")))
        return "KeelMQ does not read Argon2 hashes. Set its password with `keelmq user add`";
    return "its password is not a hash of mosquitto_passwd's. `mosquitto_passwd -U` hashes a file of plain ones";
}

static void write_user(struct importer *importer, const struct user *user, bool is_repeated)
{
    const char *reason = check_user(user, is_repeated);

    if (reason) {
        import_note(importer, user->place, "the user \"%.*s\" is left out: %s.", QUOTED(user->name), reason);
        return;
    }
    import_write(importer, "\n[[user]]\nname = ");
    import_write_quoted(importer, user->name);
    import_write(importer, "\npassword_hash = ");
    import_write_quoted(importer, user->hash);
    import_write(importer, "\n");
    importer->result.users++;
    importer->has_wildcard_login |= bytes_contain(user->name, '+') || bytes_contain(user->name, '#');
}

void mosquitto_write_users(struct importer *importer, const struct setting *file)
{
    struct lines lines = import_open(importer, import_locate(importer, file), file->place);
    size_t room = count_lines(lines.rest) + 1;
    struct user *users = arena_alloc(importer->host->arena, room, sizeof *users);
    const void **sorted = arena_alloc(importer->host->arena, room, sizeof *sorted);
    size_t count = 0;

    for (struct bytes line; users && sorted && lines_next(importer, &lines, &line);) {
        if (!bytes_contain(line, ':')) {
            import_note(importer, lines.place, "this line is not NAME:HASH.");
            continue;
        }
        users[count].name = text_trim(bytes_split(&line, ':'));
        users[count].hash = text_trim(bytes_split(&line, ':'));
        users[count].place = lines.place;
        sorted[count] = &users[count];
        count++;
    }
    if (count == 0)
        import_note(importer, file->place, "password_file: it has no users, so nobody can log in.");
    order_sort(sorted, count, compare_users);
    for (size_t i = 0; i < count; i++) {
        bool is_repeated = (i > 0 && compare_users(sorted[i - 1], sorted[i]) == 0) ||
                           (i + 1 < count && compare_users(sorted[i], sorted[i + 1]) == 0);

        write_user(importer, sorted[i], is_repeated);
    }
}
