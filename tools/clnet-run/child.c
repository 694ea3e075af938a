#include "child.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>

extern char **environ;

int child_run(char *const *words, FILE *const streams[CHILD_STREAMS], int *outcome) {
    posix_spawn_file_actions_t actions;
    int code = posix_spawn_file_actions_init(&actions);
    if (code != 0)
        return code;
    for (int i = 0; i < CHILD_STREAMS && code == 0; i++)
        if (streams[i])
            code = posix_spawn_file_actions_adddup2(&actions, fileno(streams[i]), i);
    pid_t child = 0;
    if (code == 0)
        code = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    (void)posix_spawn_file_actions_destroy(&actions);
    *outcome = -1;
    while (code == 0 && waitpid(child, outcome, 0) < 0 && errno == EINTR)
        continue;
    return code;
}
