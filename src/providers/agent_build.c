#include "providers/agent_build.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "providers/redis_acl.h"
#include "text/input.h"

#define BUILD_BYTES_MAX ((size_t)64 << 20)

static char *beside_this_program(void)
{
    LP_AUTO(lp_freep) char *self = realpath("/proc/self/exe", NULL);
    const char *slash = self ? strrchr(self, '/') : NULL;
    return lp_format("%.*s/longpole-agent", slash ? (int)(slash - self) : 1, slash ? self : ".");
}

static const char *architecture_of(const struct lp_input *program)
{
    Elf64_Ehdr header = {0};
    memcpy(&header, program->data, LP_MIN(program->size, sizeof header));
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_machine == EM_X86_64)
        return "amd64";
    return header.e_machine == EM_AARCH64 ? "arm64" : NULL;
}

int lp_agent_build_read(const struct lp_fleet *fleet, const char *named, struct lp_agent_build *out,
                        struct lp_error *err)
{
    named = named ?: getenv("LONGPOLE_AGENT_BUILD");
    LP_AUTO(lp_freep) char *path = named ? lp_strdup(named) : beside_this_program();
    LP_AUTO(lp_input_done) struct lp_input program = {0};
    struct lp_error why;
    if (lp_input_read_bytes(path, BUILD_BYTES_MAX, &program, &why) < 0)
        return lp_node_invalid(lp_fleet_location(fleet, "agent_build"), err,
                               "the servers need the static build: %s. It is built where the "
                               "static libraries are installed; agent_build names another",
                               why.text);
    *out = (struct lp_agent_build){LP_TAKE(path), lp_sha256_hex(program.data, program.size),
                                   program.size, architecture_of(&program)};
    return 0;
}

void lp_agent_build_done(struct lp_agent_build *build)
{
    free(build->path);
    free(build->sha256);
    *build = (struct lp_agent_build){0};
}
