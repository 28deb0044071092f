#include "linux/name_servers.h"

#include <stdio.h>

size_t name_servers_read(struct address servers[LOOKUP_SERVERS_MAX])
{
    FILE *file = fopen("/etc/resolv.conf", "re");
    char line[256];
    char word[64];
    size_t count = 0;

    if (!file)
        return 0;
    while (count < LOOKUP_SERVERS_MAX && fgets(line, sizeof line, file))
        count += sscanf(line, "nameserver %63s", word) == 1 && address_parse(bytes_from_string(word), &servers[count]);
    (void)fclose(file);
    return count;
}
