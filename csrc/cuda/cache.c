#include "cuda/cache.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "portable.h"

enum { LARGEST_BINARY = 64 << 20 };

/* A file is this header, the key and the binary. */
typedef struct {
    u64 key_bytes, binary_bytes, checksum;
} header;

/* FNV-1a. It names files and detects damage; the stored key settles collisions. */
static u64 hash(const char *data, size_t bytes)
{
    u64 value = 0xcbf29ce484222325ULL;
    for (size_t i = 0; i < bytes; i++) value = (value ^ (u8)data[i]) * 0x100000001b3ULL;
    return value;
}

static bool entry_path(char *path, const char *folder, const char *key, const char *suffix)
{
    return folder && snprintf(path, PATH_MAX, "%s/%016llx.%s", folder, hash(key, strlen(key)),
                              suffix) < PATH_MAX;
}

char *gr_cache_read(const char *folder, const char *key)
{
    char path[PATH_MAX];
    FILE *file = entry_path(path, folder, key, "kernel") ? fopen(path, "rbe") : NULL;
    if (!file) return NULL;
    header head;
    bool ok = fread(&head, sizeof head, 1, file) == 1 && head.key_bytes == strlen(key) &&
              head.binary_bytes <= LARGEST_BINARY;
    char *data = ok ? malloc(head.key_bytes + head.binary_bytes) : NULL;
    ok = data && fread(data, head.key_bytes, 1, file) == 1 && !memcmp(data, key, head.key_bytes) &&
         fread(data, head.binary_bytes, 1, file) == 1 &&
         hash(data, head.binary_bytes) == head.checksum;
    (void)fclose(file);
    if (ok) return data;
    free(data);
    return NULL;
}

/* Renaming a finished file keeps readers, and racing writers, from seeing part of one. */
void gr_cache_write(const char *folder, const char *key, const char *binary, size_t bytes)
{
    char path[PATH_MAX], draft[PATH_MAX];
    if (!entry_path(path, folder, key, "kernel") || !entry_path(draft, folder, key, "XXXXXX"))
        return;
    const int descriptor = mkstemp(draft);
    if (descriptor < 0) return;
    const header head = {strlen(key), bytes, hash(binary, bytes)};
    const bool written = write(descriptor, &head, sizeof head) == (ssize_t)sizeof head &&
                         write(descriptor, key, head.key_bytes) == (ssize_t)head.key_bytes &&
                         write(descriptor, binary, bytes) == (ssize_t)bytes;
    if (close(descriptor) || !written || rename(draft, path)) (void)unlink(draft);
}
