/* commands.h: the commands. Each is defined beside its implementation, and listed in command.c. */
#ifndef CALVE_OPS_COMMANDS_H
#define CALVE_OPS_COMMANDS_H

#include "ops/command.h"

extern const calve_command calve_import_command;
extern const calve_command calve_upsert_command;
extern const calve_command calve_delete_keys_command;

extern const calve_command calve_list_command;
extern const calve_command calve_describe_command;
extern const calve_command calve_history_command;
extern const calve_command calve_changes_command;

extern const calve_command calve_audit_command;
extern const calve_command calve_repair_command;
extern const calve_command calve_check_command;

extern const calve_command calve_compact_command;
extern const calve_command calve_convert_deletes_command;
extern const calve_command calve_rewrite_manifests_command;
extern const calve_command calve_expire_command;
extern const calve_command calve_remove_orphans_command;
extern const calve_command calve_maintain_command;
extern const calve_command calve_erase_command;
extern const calve_command calve_add_files_command;

extern const calve_command calve_rollback_command;
extern const calve_command calve_fast_forward_command;
extern const calve_command calve_register_command;

#endif
