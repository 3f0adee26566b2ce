#include "command/arguments.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "plan/job.h"
#include "plan/secrets.h"

/* getopt_long() gives this plus the index for a long option, and 1 for an operand. */
enum {
    FIRST_LONG = 256,
    OPERAND = 1
};

static const char *value_name(const struct lp_key *key)
{
    static const char *const by_unit[] = {
        [LP_UNIT_COUNT] = "N",   [LP_UNIT_BYTES] = "SIZE",     [LP_UNIT_DURATION] = "TIME",
        [LP_UNIT_RATE] = "RATE", [LP_UNIT_FRACTION] = "SHARE",
    };
    if (key->traits & LP_KEY_SWITCH)
        return NULL;
    if (key->choices)
        return "WORD";
    if (key->field == LP_FIELD_BOOL)
        return "BOOL";
    return key->field == LP_FIELD_TEXT || key->field == LP_FIELD_NODE ? "TEXT" : by_unit[key->unit];
}

static void add_flags(struct lp_arguments *arguments, const struct lp_command *command,
                      const struct lp_flag *flags)
{
    for (const struct lp_flag *flag = flags; flag && flag->name; flag++) {
        struct lp_option *option = LP_APPEND(arguments->options, arguments->option_count);
        *option =
            (struct lp_option){lp_strdup(flag->name), flag->letter, flag->value, .flag = flag};
        for (size_t i = 0; flag->means && !option->key && i < LP_COUNT(command->keys); i++) {
            option->key_table = command->keys[i].keys;
            option->key = lp_keys_find(option->key_table, flag->means);
            /* A job's `shards` is not the plan's. */
            if (option->key && option->key->traits & LP_KEY_NO_FLAG)
                option->key = NULL;
        }
    }
}

static const struct lp_option *find_option(const struct lp_arguments *arguments, const char *name)
{
    for (size_t i = 0; i < arguments->option_count; i++)
        if (strcmp(arguments->options[i].name, name) == 0)
            return &arguments->options[i];
    return NULL;
}

static void add_keys(struct lp_arguments *arguments, const struct lp_flag_keys *table)
{
    for (const struct lp_key *key = table->keys; key && key->name; key++) {
        if (!lp_key_in_scope(key, table->scope) || key->traits & LP_KEY_NO_FLAG ||
            (table->except && strcmp(key->name, table->except) == 0))
            continue;
        LP_AUTO(lp_freep) char *name = lp_strdup(lp_key_leaf(key));
        for (char *c = name; (c = strchr(c, '_'));)
            *c = '-';
        if (!find_option(arguments, name))
            *LP_APPEND(arguments->options, arguments->option_count) = (struct lp_option){
                LP_TAKE(name), .value = value_name(key), .key = key, .key_table = table->keys};
    }
}

void lp_arguments_init(struct lp_arguments *arguments, const struct lp_command *command)
{
    static const struct lp_flag help[] = {{"help", 'h', .help = "Show this."}, {0}};
    static const struct lp_flag encoding[] = {
        {"encoding", .value = "NAME",
         .help = "Encoding of input files that are not UTF-8, from `iconv -l`."},
        {0}};
    *arguments = (struct lp_arguments){0};
    add_flags(arguments, command, command->flags[0]);
    for (size_t i = 0; i < LP_COUNT(command->keys); i++)
        add_keys(arguments, &command->keys[i]);
    for (size_t i = 1; i < LP_COUNT(command->flags); i++)
        add_flags(arguments, command, command->flags[i]);
    /* These two read no files of text, and the static agent could not convert any. */
    if (strcmp(command->name, "agent") != 0 && strcmp(command->name, "serve") != 0)
        add_flags(arguments, command, encoding);
    add_flags(arguments, command, help);
}

void lp_arguments_done(struct lp_arguments *arguments)
{
    for (size_t i = 0; i < arguments->option_count; i++)
        free(arguments->options[i].name);
    for (size_t i = 0; i < arguments->given_count; i++)
        free(arguments->given[i].location);
    lp_free_texts(arguments->words, arguments->word_count);
    free(arguments->options);
    free(arguments->given);
    free(arguments->operands);
    free(arguments->command_line);
}

/* What those who know fio, or another of our commands, will type. */
static const char *other_name(const struct lp_arguments *arguments, const char *name)
{
    static const char *const names[][2] = {
        {"iodepth", "parallelism"}, {"bs", "reqsize"},       {"rw", "type"},
        {"size", "data-size"},      {"runtime", "duration"}, {"numjobs", "shards"},
        {"html", "output"},         {"markdown", "format"},  {"junit", "format"},
    };
    for (size_t i = 0; i < LP_COUNT(names); i++)
        if (strcmp(name, names[i][0]) == 0 && find_option(arguments, names[i][1]))
            return names[i][1];
    return NULL;
}

static int unknown_flag(const struct lp_arguments *arguments, const char *word,
                        struct lp_error *err)
{
    LP_AUTO(lp_freep) char *name = lp_strndup(word + 2, strcspn(word + 2, "="));
    if (find_option(arguments, name))
        return lp_error_invalid(err, "--%s takes no value", name);
    struct lp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < arguments->option_count; i++)
        lp_suggest_offer(&suggestion, arguments->options[i].name);
    const char *meant = other_name(arguments, name);
    if (!meant && !lp_command_is_typo(&suggestion))
        return lp_error_invalid(err, "unknown flag --%s", name);
    return lp_error_invalid(err, "unknown flag --%s; did you mean --%s?", name,
                            meant ? meant : suggestion.nearest);
}

static int read_choice(struct lp_argument *argument, struct lp_error *err)
{
    const struct lp_flag *flag = argument->option->flag;
    if (!flag || !flag->choices)
        return 0;
    for (; flag->choices[argument->choice]; argument->choice++)
        if (strcmp(flag->choices[argument->choice], argument->value) == 0)
            return 0;
    LP_AUTO(lp_freep) char *choices = lp_choices_list(flag->choices, ~0U, "", ", ");
    return lp_error_invalid(err, "%s: \"%s\" is not one of %s", argument->location, argument->value,
                            choices);
}

/* `word` is the argument that getopt_long() was looking at. */
static int take(struct lp_arguments *arguments, int code, const char *word, struct lp_error *err)
{
    bool is_long = strncmp(word, "--", 2) == 0;
    if (code == OPERAND) {
        *LP_APPEND(arguments->operands, arguments->operand_count) = optarg;
        return 0;
    }
    if (code == ':')
        return lp_error_invalid(err, "%s needs a value", word);
    if (code == '?' && !is_long)
        return lp_error_invalid(err, "unknown flag -%c", optopt);

    const struct lp_option *option =
        code >= FIRST_LONG ? &arguments->options[code - FIRST_LONG] : NULL;
    for (size_t i = 0; !is_long && i < arguments->option_count; i++)
        if (arguments->options[i].letter == code)
            option = &arguments->options[i];
    /* An abbreviation would stop working on the day that another flag shares it. */
    if (!option || (is_long && strcspn(word + 2, "=") != strlen(option->name)))
        return unknown_flag(arguments, word, err);
    struct lp_argument *argument = LP_APPEND(arguments->given, arguments->given_count);
    *argument = (struct lp_argument){option, optarg,
                                     .location = is_long ? lp_format("--%s", option->name)
                                                         : lp_format("-%c", code)};
    return read_choice(argument, err);
}

/* A flag's value as it may be shown. */
char *lp_arguments_hide_shell_command(const char *command)
{
    static const char *const signs[] = {"pass",   "pwd=",     "token",  "secret",
                                        "key",    "auth",     "cookie", "credential",
                                        "--user", "--header", "--data"};
    static const char *const flags[] = {" -u", " -p", " -H", " -d"};
    bool is_suspect = false;
    for (size_t i = 0; i < LP_COUNT(signs); i++)
        is_suspect |= strcasestr(command, signs[i]) != NULL;
    for (size_t i = 0; i < LP_COUNT(flags); i++)
        is_suspect |= strstr(command, flags[i]) != NULL;
    const size_t size = strcspn(command, " \t\n=");
    return is_suspect && command[size] ? lp_format("%.*s " LP_SECRET_MASK, (int)size, command)
                                       : lp_secrets_hide_urls(command);
}

static char *hide_value(const struct lp_option *option, const char *value)
{
    if (strncmp(option->name, "command-", strlen("command-")) == 0)
        return lp_arguments_hide_shell_command(value);
    if (strstr(option->name, "passwd"))
        return lp_strdup(LP_SECRET_MASK);
    if ((strcmp(option->name, "set") == 0 || strncmp(option->name, "set-", 4) == 0) &&
        lp_secrets_may_be_set_by(value))
        return lp_format("%.*s=" LP_SECRET_MASK, (int)strcspn(value, "="), value);
    LP_AUTO(lp_node_freep) struct lp_node *node = lp_node_string(value, "");
    const char *key = option->key ? option->key->name : option->name;
    lp_secrets_hide_value(strcmp(key, "expect") == 0 ? "body" : key, node);
    return LP_TAKE(node->text);
}

static char *without_secrets(const struct lp_arguments *arguments, const char *word)
{
    for (size_t i = 0; i < arguments->given_count; i++) {
        const char *value = arguments->given[i].value;
        if (!value || value + strlen(value) != word + strlen(word))
            continue;
        LP_AUTO(lp_freep) char *hidden = hide_value(arguments->given[i].option, value);
        return lp_format("%.*s%s", (int)(value - word), word, hidden);
    }
    /* What follows a script's URL is for the script. */
    for (size_t i = 1; lp_arguments_has(arguments, "script") && i < arguments->operand_count; i++)
        if (arguments->operands[i] == word)
            return lp_strdup(LP_SECRET_MASK);
    /* A URL that is a word of its own may have spaces and quotes in it. */
    bool is_url = strncmp(word + strcspn(word, ":/ "), "://", 3) == 0;
    return is_url ? lp_secrets_hide_url(word) : lp_secrets_hide_urls(word);
}

/* Gives the command line without its secrets, and takes them out of `argv` too, which is what the
 * process list shows. */
static char *hide_command(const struct lp_arguments *arguments, char **argv)
{
    static const char bare[] = "%+,-./0123456789:=@ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
                               "abcdefghijklmnopqrstuvwxyz";
    char *line = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&line, &size);
    fputs("longpole", out);
    for (size_t i = 0; i < arguments->word_count; i++) {
        LP_AUTO(lp_freep)
        char *word = without_secrets(arguments, arguments->words[i]);
        if (strcmp(word, argv[i]) != 0)
            strncpy(argv[i], word, strlen(arguments->words[i]));
        const char *quote = *word && !word[strspn(word, bare)] ? "" : "'";
        fprintf(out, " %s", quote);
        for (const char *c = word; *c; c++)
            fprintf(out, "%s%c", *c == '\'' ? "'\\'" : "", *c);
        fputs(quote, out);
    }
    fclose(out);
    return line;
}

static int check_operands(const struct lp_arguments *arguments, const struct lp_command *command,
                          struct lp_error *err)
{
    if (arguments->operand_count < command->operands_min)
        return lp_error_invalid(err, "%s needs %s", command->name, command->operands);
    if (arguments->operand_count > command->operands_max)
        return lp_error_invalid(err, "%s takes %s, so \"%s\" is one too many", command->name,
                                *command->operands ? command->operands : "only flags",
                                arguments->operands[command->operands_max]);
    return 0;
}

int lp_arguments_parse(struct lp_arguments *arguments, const struct lp_command *command, int argc,
                       char **argv, struct lp_error *err)
{
    size_t count = arguments->option_count;
    LP_AUTO(lp_freep) struct option *longs = lp_alloc_array(count + 1, sizeof *longs);
    LP_AUTO(lp_freep) char *letters = lp_alloc(2 * count + 3);
    char *end = stpcpy(letters, "-:");
    for (size_t i = 0; i < count; i++) {
        const struct lp_option *option = &arguments->options[i];
        longs[i] = (struct option){option->name, option->value != NULL, NULL, FIRST_LONG + (int)i};
        if (option->letter)
            *end++ = option->letter;
        if (option->letter && option->value)
            *end++ = ':';
    }

    for (int i = 0; i < argc; i++)
        *LP_APPEND(arguments->words, arguments->word_count) = lp_strdup(argv[i]);
    char **words = arguments->words;
    optind = 0;
    for (int at = 1, code = 0; (code = getopt_long(argc, words, letters, longs, NULL)) != -1;
         at = optind) {
        int rc = take(arguments, code, words[at], err);
        if (rc < 0)
            return rc;
    }
    for (; optind < argc; optind++) /* After "--". */
        *LP_APPEND(arguments->operands, arguments->operand_count) = words[optind];
    arguments->command_line = hide_command(arguments, argv);
    return lp_arguments_has(arguments, "help") ? 0 : check_operands(arguments, command, err);
}

static const struct lp_argument *find_last(const struct lp_arguments *arguments, const char *name)
{
    for (size_t i = arguments->given_count; i > 0; i--)
        if (strcmp(arguments->given[i - 1].option->name, name) == 0)
            return &arguments->given[i - 1];
    return NULL;
}

bool lp_arguments_has(const struct lp_arguments *arguments, const char *name)
{
    return find_last(arguments, name) != NULL;
}

const char *lp_arguments_value(const struct lp_arguments *arguments, const char *name)
{
    const struct lp_argument *argument = find_last(arguments, name);
    return argument ? argument->value : NULL;
}

uint32_t lp_arguments_choice(const struct lp_arguments *arguments, const char *name)
{
    const struct lp_argument *argument = find_last(arguments, name);
    return argument ? argument->choice : 0;
}

const char **lp_arguments_values(const struct lp_arguments *arguments, const char *name,
                                 size_t *out_count)
{
    const char **values = NULL;
    *out_count = 0;
    for (size_t i = 0; i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].option->name, name) == 0)
            *LP_APPEND(values, *out_count) = arguments->given[i].value;
    return values;
}
