/* Runs the Lua script that its argument names. */
#include "lauxlib.h"
#include "lualib.h"
#include "scale.h"
#include <stdio.h>

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s SCRIPT\n", argv[0]);
    return 2;
  }
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  lua_pushinteger(state, WORK_DIVISOR);
  lua_setglobal(state, "WORK_DIVISOR");
  lua_pushinteger(state, WORK_SEED);
  lua_setglobal(state, "WORK_SEED");
  int failed = luaL_dofile(state, argv[1]);
  if (failed) fprintf(stderr, "%s\n", lua_tostring(state, -1));
  lua_close(state);
  return failed;
}
