#include "compat/fio/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/units.h"

void lp_fio_file_done(struct lp_fio_file *file)
{
    free(file->path);
    free(file->storage);
    free(file->name);
    *file = (struct lp_fio_file){0};
}

/* In a list of names a colon separates, unless a backslash stands before it. */
static const char *end_of_name(const char *name)
{
    while (*name && *name != ':')
        name += strncmp(name, "\\:", 2) == 0 ? 2 : 1;
    return name;
}

static const char *next_name(const char *name)
{
    const char *end = end_of_name(name);
    return end + strspn(end, ":");
}

static uint32_t count_names(const char *list)
{
    uint32_t count = 1;
    while (list && *(list = next_name(list)))
        count++;
    return count;
}

static char *name_at(const char *list, uint32_t index)
{
    for (uint32_t i = index % count_names(list); i > 0; i--)
        list = next_name(list);
    const char *end = end_of_name(list);
    char *name = lp_alloc((size_t)(end - list) + 1);
    for (char *to = name; list < end; list++)
        if (strncmp(list, "\\:", 2) != 0)
            *to++ = *list;
    return name;
}

int lp_fio_files_count(const struct lp_fio_section *section, uint32_t *out, struct lp_error *err)
{
    const struct lp_fio_value *asked = &section->values[LP_FIO_NRFILES];
    uint32_t count = count_names(section->values[LP_FIO_FILENAME].text);
    if (asked->line && asked->number != count)
        return lp_fio_invalid(asked->line, err,
                              "%s is not supported: a clone has one file, or those that filename "
                              "lists",
                              asked->text);
    *out = count;
    return 0;
}

static char *fill_format(const char *format, const char *job, uint32_t clone)
{
    LP_AUTO(lp_freep) char *number = lp_format("%u", clone);
    const char *const words[][2] = {{"$jobname", job}, {"$jobnum", number}, {"$filenum", "0"}};
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    while (*format) {
        size_t i = 0;
        while (i < LP_COUNT(words) && strncasecmp(format, words[i][0], strlen(words[i][0])) != 0)
            i++;
        if (i < LP_COUNT(words))
            fputs(words[i][1], out);
        else
            fputc(*format, out);
        format += i < LP_COUNT(words) ? strlen(words[i][0]) : 1;
    }
    fclose(out);
    return text;
}

static bool is_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (S_ISBLK(status.st_mode) || S_ISCHR(status.st_mode));
}

/* NULL if the section names no file, and has a size that does not depend on one. */
static char *choose_name(const struct lp_fio_section *section, uint32_t clone, uint32_t index)
{
    const char *job = section->header->key;
    const char *list = section->values[LP_FIO_FILENAME].text;
    const char *format = section->values[LP_FIO_FILENAME_FORMAT].text;
    const struct lp_fio_value *size = &section->values[LP_FIO_SIZE];
    if (list)
        return name_at(list, index);
    if (is_device(job))
        return lp_strdup(job);
    if (!format && ((size->number && !size->is_percent) || lp_fio_number(section, LP_FIO_FILESIZE)))
        return NULL;
    return fill_format(format ? format : "$jobname.$jobnum.$filenum", job, clone);
}

static void locate(const struct lp_fio_section *section, uint32_t clone, uint32_t index,
                   struct lp_fio_file *file)
{
    const struct lp_fio_value *engine = &section->values[LP_FIO_IOENGINE];
    const char *folders = section->values[LP_FIO_DIRECTORY].text;
    LP_AUTO(lp_freep) char *folder = folders ? name_at(folders, clone) : NULL;
    LP_AUTO(lp_freep) char *name = choose_name(section, clone, index);
    file->line = lp_fio_line(section, folders ? LP_FIO_DIRECTORY : LP_FIO_FILENAME);
    if (engine->line && strcmp(engine->text, "null") == 0) {
        file->path = lp_strdup("/dev/null");
    } else if (name) {
        file->path = folder ? lp_format("%s/%s", folder, name) : LP_TAKE(name);
    } else {
        file->path = lp_format("%s/%s.%u.0", folder ? folder : ".", section->header->key, clone);
        file->storage = lp_strdup(folder ? folder : ".");
        return;
    }

    const char *slash = strrchr(file->path, '/');
    file->name = lp_strdup(slash ? slash + 1 : file->path);
    if (is_device(file->path))
        file->storage = lp_strdup(file->path);
    else if (slash)
        file->storage = lp_strndup(file->path, LP_MAX((size_t)(slash - file->path), 1));
    else
        file->storage = lp_strdup(".");
}

/* sysfs tells even those who may not open the device. */
static uint64_t device_bytes(dev_t device)
{
    LP_AUTO(lp_freep)
    char *path = lp_format("/sys/dev/block/%u:%u/size", major(device), minor(device));
    LP_AUTO(lp_input_done) struct lp_input sectors = {0};
    struct lp_error unused;
    return lp_input_read(path, 64, &sectors, &unused) < 0 ? 0
                                                          : strtoull(sectors.data, NULL, 10) * 512;
}

/* Of the file as it will be when the section starts; 0 if that is not known. */
static uint64_t find_size(const struct lp_fio_layout *layout, struct lp_fio_file *file)
{
    struct stat status;
    file->exists = file->name && stat(file->path, &status) == 0;
    if (file->exists)
        return S_ISBLK(status.st_mode) ? device_bytes(status.st_rdev) : (uint64_t)status.st_size;
    const char *planned = file->name ? lp_node_text(layout->planned, file->path) : NULL;
    return planned ? strtoull(planned, NULL, 10) : 0;
}

static uint64_t bytes_of(const struct lp_fio_value *value, uint64_t whole_bytes)
{
    if (!value->is_percent)
        return value->number;
    return whole_bytes / 100 * value->number + whole_bytes % 100 * value->number / 100;
}

static int find_offset(const struct lp_fio_layout *layout, uint32_t clone, uint64_t file_bytes,
                       struct lp_fio_file *file, struct lp_error *err)
{
    const struct lp_fio_value *start = &layout->section->values[LP_FIO_OFFSET];
    const struct lp_fio_value *step = &layout->section->values[LP_FIO_OFFSET_INCREMENT];
    const struct lp_fio_value *share = start->is_percent ? start : step;
    if (share->is_percent && share->number && file_bytes == 0)
        return lp_fio_invalid(share->line, err,
                              "a percentage needs a file that exists; %s does not", file->path);
    uint64_t offset = 0;
    if (__builtin_mul_overflow(bytes_of(step, file_bytes), clone, &offset) || offset > INT64_MAX)
        return lp_fio_invalid(step->line, err, "%s is out of range", step->text);
    offset += bytes_of(start, file_bytes);
    uint64_t block = share->is_percent ? layout->least_bytes : 1;
    file->offset_bytes = offset + (block - offset % block) % block;
    return 0;
}

static int find_extent(const struct lp_fio_layout *layout, uint32_t index, uint64_t file_bytes,
                       struct lp_fio_file *file, struct lp_error *err)
{
    const struct lp_fio_section *section = layout->section;
    const struct lp_fio_value *size = &section->values[LP_FIO_SIZE];
    uint64_t block = layout->least_bytes;
    bool sized = size->number && !size->is_percent;
    uint64_t own_bytes = lp_fio_files_deal(layout, size->number / block, index) * block;
    uint64_t given_bytes = lp_fio_number(section, LP_FIO_FILESIZE);
    uint64_t whole_bytes = given_bytes ? given_bytes : file_bytes;
    if (!sized && whole_bytes == 0)
        return lp_node_invalid(lp_fio_line(section, LP_FIO_SIZE), err,
                               "%s %s, so the job needs a size in bytes", file->path,
                               file->exists ? "has no size" : "does not exist");

    uint64_t bytes = whole_bytes - LP_MIN(file->offset_bytes, whole_bytes);
    if (sized && !given_bytes)
        bytes = own_bytes;
    else if (size->number && size->is_percent)
        bytes = LP_MIN(bytes, bytes_of(size, whole_bytes));
    file->data_bytes = bytes / block * block;
    file->pass_bytes = sized ? LP_MIN(own_bytes, file->data_bytes) : file->data_bytes;
    if (file->pass_bytes == 0)
        return lp_node_invalid(lp_fio_line(section, LP_FIO_SIZE), err,
                               "the job's part of %s is smaller than one request, %s", file->path,
                               lp_units_exact_integer(block, LP_UNIT_BYTES).text);
    return 0;
}

int lp_fio_file_find(const struct lp_fio_layout *layout, uint32_t clone, uint32_t index,
                     struct lp_fio_file *file, struct lp_error *err)
{
    locate(layout->section, clone, index, file);
    uint64_t file_bytes = find_size(layout, file);
    /* A scratch file there would measure memory under a disk's name. */
    if (!file->exists && lp_fio_options_index("/dev /dev/mapper /dev/disk/*", file->storage) >= 0)
        return lp_node_invalid(file->line, err, "there is no device %s", file->path);
    if (file->name && (!*file->name || strcmp(file->path, "-") == 0))
        return lp_node_invalid(file->line, err, "\"%s\" is not the name of a file", file->path);
    int rc = find_offset(layout, clone, file_bytes, file, err);
    if (rc == 0)
        rc = find_extent(layout, index, file_bytes, file, err);
    if (rc < 0 || !file->name || file->exists)
        return rc;
    LP_AUTO(lp_freep)
    char *end =
        lp_format("%ju", (uintmax_t)LP_MAX(file_bytes, file->offset_bytes + file->data_bytes));
    lp_node_put(layout->planned, file->path, lp_node_scalar(end, file->line->location));
    return 0;
}
