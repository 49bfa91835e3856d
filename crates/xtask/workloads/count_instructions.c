/* A plugin for QEMU 6 to 8. For each block of code that it translates, it writes the address, the number of
   instructions and how often the block ran, into the file that COUNTS_FILE names. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Debian does not ship the header. */
typedef uint64_t plugin_id;
struct translation;
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, void (*)(plugin_id, struct translation *));
void qemu_plugin_register_vcpu_tb_exec_inline(struct translation *, int operation, void *counter, uint64_t amount);
void qemu_plugin_register_atexit_cb(plugin_id, void (*)(plugin_id, void *), void *);
size_t qemu_plugin_tb_n_insns(const struct translation *);
uint64_t qemu_plugin_tb_vaddr(const struct translation *);
enum { ADD_U64 };

int qemu_plugin_version = 1;

static struct block { struct block *next; unsigned long address, length, runs; } *blocks;

static void translated(plugin_id id, struct translation *translation) {
    struct block *block = malloc(sizeof *block);
    *block = (struct block){blocks, qemu_plugin_tb_vaddr(translation), qemu_plugin_tb_n_insns(translation), 0};
    blocks = block;
    qemu_plugin_register_vcpu_tb_exec_inline(translation, ADD_U64, &block->runs, 1);
}

static void finished(plugin_id id, void *unused) {
    FILE *file = fopen(getenv("COUNTS_FILE"), "w");
    if (!file) abort();
    for (struct block *block = blocks; block; block = block->next)
        fprintf(file, "%lx %lu %lu\n", block->address, block->length, block->runs);
    fclose(file);
}

int qemu_plugin_install(plugin_id id, const void *info, int count, char **arguments) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_atexit_cb(id, finished, NULL);
    return 0;
}
