// Usage: PROGRAM ROUNDS. Inserts, indexes, joins and aggregates in an in-memory database.
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static long rows;
static sqlite3 *db;

static int count_row(void *context, int columns, char **values, char **names) {
  rows++;
  return 0;
}

static void execute(const char *sql) {
  char *error;
  if (sqlite3_exec(db, sql, count_row, 0, &error)) {
    puts(error);
    exit(1);
  }
}

int main(int argc, char **argv) {
  char sql[400];
  for (int round = 0; round < atoi(argv[1]); round++) {
    sqlite3_open(":memory:", &db);
    execute("create table a(id integer primary key,k int,s text,r real);"
            "create table b(id integer primary key,a int,t text);"
            "create index ak on a(k);begin");
    for (int i = 0; i < 5000; i++) {
      sprintf(sql, "insert into a values(%d,%d,'name%d',%d.5);insert into b(a,t) values(%d,'t%d')",
              i, i * 7919 % 1000, i * 31 % 977, i, i * 13 % 5000, i % 50);
      execute(sql);
    }
    execute("commit;create index ba on b(a);create index as_ on a(s)");
    for (int i = 0; i < 1000; i++) {
      sprintf(sql, "select a.s,b.t from a join b on b.a=a.id where a.k=%d order by b.t", i);
      execute(sql);
    }
    for (int i = 0; i < 5; i++)
      execute("select t,count(*),avg(r) from a join b on b.a=a.id group by t order by 3;"
              "select count(*) from a where s like '%77%';"
              "select id,sum(r) over(partition by k order by id) from a;"
              "update a set k=k+1,s=s||'x' where id%7=0");
    execute("delete from b where a in(select id from a where k<300)");
    sqlite3_close(db);
  }
  printf("%ld\n", rows);
}
