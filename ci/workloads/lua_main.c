// Usage: PROGRAM work.lua ROUNDS. Runs the script with ROUNDS in the global N.
#include <stdio.h>
#include <stdlib.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

int main(int argc, char **argv) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  lua_pushinteger(state, argc > 2 ? atoi(argv[2]) : 1);
  lua_setglobal(state, "N");
  if (luaL_dofile(state, argv[1])) {
    fprintf(stderr, "%s\n", lua_tostring(state, -1));
    return 1;
  }
  lua_close(state);
  return 0;
}
