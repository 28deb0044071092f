#include "image/key_file.h"

#include "base/text.h"
#include "image/encoding.h"
#include "image/pem.h"

#define COPY_AGAIN "Copy it again from where it came."
#define LABEL_MAX  40

struct key_file {
    struct input *input;
    struct pki *pki;
    struct input_place place;
    const char *path;
    unsigned kinds; /* a bit for each that is wanted */
    const char *wanted;
    struct pki_item *items; /* of every kind */
    struct bytes other_label;
};

static const char *const kind_names[] = {
    [PKI_CERTIFICATE] = "certificate", [PKI_KEY] = "private key", [PKI_CRL] = "CRL"};

static bool contains(struct bytes text, const char *part)
{
    return text_find(text, bytes_from_string(part)) < text.size;
}

static enum pki_result read_block(struct key_file *file, const struct pem_block *block, const char *passphrase)
{
    if (block->dek_info.size > 0)
        return pki_read_traditional(file->pki, block->der, block->dek_info, passphrase, &file->items);
    return pki_read(file->pki, block->der, passphrase, &file->items);
}

static bool unlock_and_read(struct key_file *file, const struct pem_block *block)
{
    struct input *input = file->input;
    enum pki_result result = read_block(file, block, NULL);

    if (result == PKI_LOCKED && input->passphrase)
        result = read_block(file, block, input->passphrase);
    if (result == PKI_LOCKED) {
        input->passphrase = input->ask_passphrase(input, file->path);
        if (!input->passphrase)
            return input_refuse(input, file->place,
                                "Type its passphrase at a terminal, or give --passphrase-file or --passphrase-env.",
                                "%s is encrypted.", file->path);
        result = read_block(file, block, input->passphrase);
    }

    if (result == PKI_LOCKED)
        return input_refuse(input, file->place, "Try again with the one that it was encrypted with.",
                            "the passphrase does not open %s.", file->path);
    if (result == PKI_UNREADABLE && block->label.size > 0)
        return input_refuse(input, file->place, COPY_AGAIN, "the %s in %s is damaged, or of an unknown type.",
                            file->wanted, file->path);
    if (result == PKI_UNREADABLE)
        return input_refuse(input, file->place, "A PEM file has a line that starts with \"-----BEGIN \".",
                            "%s is neither PEM, DER nor PKCS#12.", file->path);
    return true;
}

static unsigned kinds_of_label(struct bytes label)
{
    bool has_certificates = contains(label, "PKCS7") || (contains(label, "CERTIFICATE") && !contains(label, "REQUEST"));

    return has_certificates << PKI_CERTIFICATE | contains(label, "PRIVATE KEY") << PKI_KEY |
           contains(label, "CRL") << PKI_CRL;
}

static bool read_pem(struct key_file *file, struct bytes text)
{
    struct pem_block block;
    enum pem_result result;

    while ((result = pem_next(file->input->arena, &text, &block)) != PEM_NO_MORE) {
        if (result != PEM_BLOCK)
            return input_refuse(file->input, file->place, COPY_AGAIN, "%s is damaged: a PEM block %s.", file->path,
                                result == PEM_UNFINISHED ? "has no END line" : "is not base64");
        if (!(kinds_of_label(block.label) & file->kinds))
            file->other_label = bytes_first(block.label, LABEL_MAX);
        else if (!unlock_and_read(file, &block))
            return false;
    }
    return true;
}

static bool is_ssh_key(struct bytes text)
{
    return contains(text, "-----BEGIN OPENSSH PRIVATE KEY") || bytes_start_with(text, BYTES_OF("ssh-")) ||
           bytes_start_with(text, BYTES_OF("ecdsa-sha2-")) || bytes_start_with(text, BYTES_OF("PuTTY-User-Key-File"));
}

static bool read_items(struct key_file *file)
{
    struct bytes contents;
    const char *failure = file->input->read_file(file->input, file->path, &contents);
    struct bytes text;

    if (failure)
        return input_refuse(file->input, file->place, "Check the path. It is relative to the configuration's folder.",
                            "cannot read %s: %s.", file->path, failure);
    if (contents.size == 0)
        return input_refuse(file->input, file->place, COPY_AGAIN, "%s is empty.", file->path);
    text = encoding_to_utf8(file->input->arena, contents);
    if (is_ssh_key(text))
        return input_refuse(file->input, file->place, "Name the file that came with the TLS certificate.",
                            "%s is an OpenSSH or PuTTY key, not a TLS %s.", file->path, file->wanted);
    if (contains(text, "-----BEGIN "))
        return read_pem(file, text);
    return unlock_and_read(file, &(struct pem_block){.der = contents});
}

static bool take_items(struct key_file file, struct pki_item **items)
{
    const struct pki_item *before = *items;

    file.other_label = BYTES_OF("other data");
    if (!read_items(&file))
        return false;
    while (file.items) {
        struct pki_item *item = file.items;

        file.items = item->next;
        if (1u << item->kind & file.kinds) {
            item->next = *items;
            *items = item;
        } else {
            file.other_label = bytes_from_string(kind_names[item->kind]);
        }
    }
    return *items != before ||
           input_refuse(file.input, file.place, "Check that it is the right file.", "%s holds no %s. It holds: %.*s.",
                        file.path, file.wanted, BYTES_ARG(file.other_label));
}

bool key_file_read(struct input *input, struct pki *pki, struct input_place place, const char *path, enum pki_kind kind,
                   struct pki_item **items)
{
    return take_items((struct key_file){input, pki, place, path, 1u << kind, .wanted = kind_names[kind]}, items);
}

bool key_file_read_all(struct input *input, struct pki *pki, struct input_place place, const char *path,
                       struct pki_item **items)
{
    return take_items((struct key_file){input, pki, place, path, ~0u, .wanted = "certificate or key"}, items);
}
