/* Runs the Python script that its argument names, with the standard library in the working folder's Lib. */
#include "Python.h"

int main(int argc, char **argv) {
  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  config.parse_argv = 1;
  config.site_import = config.write_bytecode = 0;
  config.use_hash_seed = config.module_search_paths_set = 1;
  PyConfig_SetBytesArgv(&config, argc, argv);
  PyConfig_SetString(&config, &config.home, L".");
  PyWideStringList_Append(&config.module_search_paths, L"Lib");
  PyStatus status = Py_InitializeFromConfig(&config);
  if (PyStatus_Exception(status)) Py_ExitStatusException(status);
  return Py_RunMain();
}
