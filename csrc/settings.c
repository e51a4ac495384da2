#include "settings.h"

#include <string.h>

#define DEFAULT(name, value) value,
gr_settings_table gr_settings = {GR_SETTINGS(DEFAULT)};

i64 *gr_setting_named(const char *name)
{
#define ENTRY(field, value) {#field, &gr_settings.field},
    static const struct {
        const char *name;
        i64 *value;
    } entries[] = {GR_SETTINGS(ENTRY)};
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        if (!strcmp(name, entries[i].name)) return entries[i].value;
    }
    return NULL;
}
