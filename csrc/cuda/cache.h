/* Compiled kernels on disk, one a file. The cache is only ever a shortcut: whatever is missing,
 * damaged or unwritable is compiled again. */
#ifndef GR_CACHE_H
#define GR_CACHE_H

#include <stddef.h>

/* The binary stored under exactly this key, to be freed by the caller, or null. */
char *gr_cache_read(const char *folder, const char *key);

/* Also keeps the folder's entries within gr_settings.cache_bytes. */
void gr_cache_write(const char *folder, const char *key, const char *binary, size_t bytes);

#endif
