/* Carries its input and output over TLS to a port of this machine. It is built on the broker's own
 * OpenSSL, since Debian 12's clients do not know ML-KEM.
 *
 *     tls_pipe PORT GROUPS CA.pem CERTIFICATE.pem KEY
 */
#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/base.h"

enum argument {
    PORT = 1,
    GROUPS,
    AUTHORITY,
    CERTIFICATE,
    KEY,
    ARGUMENT_COUNT,
};

static void check(bool ok, const char *step)
{
    if (ok)
        return;
    fprintf(stderr, "tls_pipe: cannot %s\n", step);
    ERR_print_errors_fp(stderr);
    _exit(EXIT_FAILURE);
}

static int connect_to(const char *port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
        .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
    };
    int link = socket(AF_INET, SOCK_STREAM, 0);

    check(link >= 0 && connect(link, (struct sockaddr *)&address, sizeof address) == 0, "connect");
    return link;
}

static SSL *shake_hands(int link, char **arguments)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl;

    check(context && SSL_CTX_set1_groups_list(context, arguments[GROUPS]) &&
              SSL_CTX_load_verify_file(context, arguments[AUTHORITY]) &&
              SSL_CTX_use_certificate_chain_file(context, arguments[CERTIFICATE]) &&
              SSL_CTX_use_PrivateKey_file(context, arguments[KEY], SSL_FILETYPE_PEM),
          "use the arguments");
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY); /* a ticket must not leave SSL_read waiting for data */
    ssl = SSL_new(context);
    SSL_CTX_free(context);
    check(ssl != NULL, "start");
    SSL_set_bio(ssl, BIO_new_fd(link, BIO_NOCLOSE), BIO_new_fd(link, BIO_NOCLOSE));
    check(SSL_connect(ssl) == 1, "shake hands");
    return ssl;
}

/* Returns false once either side has ended. */
static bool relay(SSL *ssl, int link)
{
    struct pollfd sources[] = {{.fd = link, .events = POLLIN}, {.fd = STDIN_FILENO, .events = POLLIN}};
    uint8_t piece[SSL3_RT_MAX_PLAIN_LENGTH];
    int size;

    check(poll(sources, ARRAY_SIZE(sources), -1) > 0, "poll");
    if (sources[0].revents) {
        size = SSL_read(ssl, piece, sizeof piece);
        if (size <= 0)
            return SSL_get_error(ssl, size) == SSL_ERROR_WANT_READ;
        return write(STDOUT_FILENO, piece, (size_t)size) == size;
    }
    size = (int)read(STDIN_FILENO, piece, sizeof piece);
    return size > 0 && SSL_write(ssl, piece, size) == size;
}

int main(int count, char **arguments)
{
    int link;
    SSL *ssl;

    check(count == ARGUMENT_COUNT, "run without PORT GROUPS CA.pem CERTIFICATE.pem KEY");
    link = connect_to(arguments[PORT]);
    ssl = shake_hands(link, arguments);
    fprintf(stderr, "group: %s\n", SSL_get0_group_name(ssl));
    while (relay(ssl, link))
        continue;
    SSL_free(ssl);
    close(link);
    return EXIT_SUCCESS;
}
