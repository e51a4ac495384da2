#include "cuda/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "settings.h"

enum { LARGEST_BINARY = 64 << 20, NAME_DIGITS = 16 };

#define SUFFIX ".kernel"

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
    return folder && snprintf(path, PATH_MAX, "%s/%016llx%s", folder, hash(key, strlen(key)),
                              suffix) < PATH_MAX;
}

/* An entry is code that will run, so it must be a file that no one else could have written. */
static FILE *open_entry(const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) return NULL;
    struct stat status;
    const bool trusted = !fstat(descriptor, &status) && S_ISREG(status.st_mode) &&
                         status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
    FILE *file = trusted ? fdopen(descriptor, "rb") : NULL;
    if (!file) (void)close(descriptor);
    return file;
}

char *gr_cache_read(const char *folder, const char *key)
{
    char path[PATH_MAX];
    FILE *file = entry_path(path, folder, key, SUFFIX) ? open_entry(path) : NULL;
    if (!file) return NULL;
    header head;
    bool ok = fread(&head, sizeof head, 1, file) == 1 && head.key_bytes == strlen(key) &&
              head.binary_bytes <= LARGEST_BINARY;
    char *data = ok ? malloc(head.key_bytes + head.binary_bytes) : NULL;
    ok = data && fread(data, head.key_bytes, 1, file) == 1 && !memcmp(data, key, head.key_bytes) &&
         fread(data, head.binary_bytes, 1, file) == 1 &&
         hash(data, head.binary_bytes) == head.checksum;
    if (ok) (void)futimens(fileno(file), NULL); /* marks it as recently used */
    (void)fclose(file);
    if (ok) return data;
    free(data);
    return NULL;
}

typedef struct {
    char name[NAME_DIGITS + sizeof SUFFIX ".XXXXXX"];
    i64 bytes;
    time_t used;
} entry;

/* Entries, and the drafts of writers that were killed. The folder may hold other files too. */
static bool describe(DIR *listing, const char *name, entry *found)
{
    struct stat status;
    if (strspn(name, "0123456789abcdef") != NAME_DIGITS || strlen(name) >= sizeof found->name ||
        strncmp(name + NAME_DIGITS, SUFFIX, strlen(SUFFIX)) != 0 ||
        fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW)) {
        return false;
    }
    *found = (entry){.bytes = status.st_size, .used = status.st_mtime};
    memcpy(found->name, name, strlen(name) + 1);
    return true;
}

static int newest_first(const void *a, const void *b)
{
    const time_t first = ((const entry *)a)->used, second = ((const entry *)b)->used;
    return (first < second) - (first > second);
}

/* Deletes the least recently used entries, until the rest fit. */
static void trim(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing) return;
    entry *entries = NULL;
    size_t count = 0, capacity = 0;
    for (const struct dirent *item = readdir(listing); item; item = readdir(listing)) {
        if (count == capacity) {
            capacity = 2 * capacity + 64;
            entry *grown = realloc(entries, capacity * sizeof *entries);
            if (!grown) break;
            entries = grown;
        }
        count += describe(listing, item->d_name, &entries[count]);
    }
    if (count) qsort(entries, count, sizeof *entries, newest_first);
    i64 bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += entries[i].bytes;
        if (bytes > gr_settings.cache_bytes) (void)unlinkat(dirfd(listing), entries[i].name, 0);
    }
    free(entries);
    (void)closedir(listing);
}

/* Renaming a finished file keeps readers, and racing writers, from seeing part of one. */
void gr_cache_write(const char *folder, const char *key, const char *binary, size_t bytes)
{
    char path[PATH_MAX], draft[PATH_MAX];
    if (!entry_path(path, folder, key, SUFFIX) || !entry_path(draft, folder, key, SUFFIX ".XXXXXX"))
        return;
    const int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0) return;
    const header head = {strlen(key), bytes, hash(binary, bytes)};
    const bool written = write(descriptor, &head, sizeof head) == (ssize_t)sizeof head &&
                         write(descriptor, key, head.key_bytes) == (ssize_t)head.key_bytes &&
                         write(descriptor, binary, bytes) == (ssize_t)bytes;
    if (close(descriptor) || !written || rename(draft, path)) (void)unlink(draft);
    trim(folder);
}
