/* Fills a shop's database in memory, then reports on it and changes it. Each phase prints a digest of its rows. */
#include "scale.h"
#include "sqlite3.h"
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define QUOTED(number) #number
#define SQL_QUOTIENT(count, divisor) "(" #count " / " QUOTED(divisor) ")"
#define SHARE(count) SQL_QUOTIENT(count, WORK_DIVISOR)
enum { CUSTOMERS = 20000 / WORK_DIVISOR };

static sqlite3 *db;
static uint64_t random_state = WORK_SEED;
static uint32_t hash;
static int rows;

static int below(int limit) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return (int)(random_state >> 33) % limit;
}

static void expect(int status, int wanted) {
  if (status == wanted) return;
  fprintf(stderr, "status %d: %s\n", status, sqlite3_errmsg(db));
  exit(1);
}

static int absorb(void *context, int count, char **values, char **names) {
  (void)context, (void)names;
  for (int i = 0; i < count; i++)
    for (const char *c = values[i] ? values[i] : "null"; *c; c++) hash = (hash ^ (unsigned char)*c) * 16777619u + (unsigned)i;
  rows++;
  return 0;
}

static void run(const char *sql) { expect(sqlite3_exec(db, sql, absorb, NULL, NULL), SQLITE_OK); }

static void report(const char *phase) {
  printf("%-12s %6d rows  %08x\n", phase, rows, hash);
  rows = 0;
}

static void sql_below(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  sqlite3_result_int(context, below(sqlite3_value_int(arguments[0])));
}

static void insert_customers(void) {
  static const char *const syllables[] = {"an", "bel", "cor", "da", "el", "fin", "gus", "ha", "ix", "jo", "ké", "lu"};
  sqlite3_stmt *insert;
  expect(sqlite3_prepare_v2(db, "INSERT INTO customer VALUES(?, ?, ?, ?)", -1, &insert, NULL), SQLITE_OK);
  for (int id = 0; id < CUSTOMERS; id++) {
    const char *parts[4];
    for (int i = 0; i < 4; i++) parts[i] = syllables[below(12)];
    sqlite3_bind_int(insert, 1, id * 7919 % CUSTOMERS);
    sqlite3_bind_text(insert, 2, sqlite3_mprintf("%s%s %s%s", parts[0], parts[1], parts[2], parts[3]), -1, sqlite3_free);
    sqlite3_bind_int(insert, 3, below(60));
    sqlite3_bind_double(insert, 4, below(1000000) / 64.0);
    expect(sqlite3_step(insert), SQLITE_DONE);
    sqlite3_reset(insert);
  }
  sqlite3_finalize(insert);
}

/* Each statement is parsed and planned afresh. */
static void small_statements(void) {
  static const char *const forms[] = {
      "SELECT name, credit FROM customer WHERE id = %d",
      "SELECT count(*), total(s.quantity * p.price) FROM sale s JOIN product p ON p.id = s.product WHERE s.customer = %d",
      "UPDATE customer SET credit = credit * 0.99 + 1 WHERE id = %d RETURNING credit",
      "SELECT CASE WHEN EXISTS(SELECT 1 FROM sale WHERE customer = c.id AND quantity > 7) THEN upper(name) END "
      "FROM customer c WHERE id IN (%d, 5, 17) ORDER BY 1",
  };
  for (int i = 0; i < 24000 / WORK_DIVISOR; i++) {
    char *sql = sqlite3_mprintf(forms[i % 4], below(CUSTOMERS));
    run(sql);
    sqlite3_free(sql);
  }
}

static const struct {
  const char *name, *sql;
} phases[] = {
    {"load", "INSERT INTO product WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < " SHARE(1999) ") "
             "SELECT i, printf('item-%05d-%x', i, below(99999)), below(20000) / 100.0, "
             "json_object('size', below(9), 'tags', json_array('t' || below(30), 't' || below(30))) FROM n;"
             "INSERT INTO sale WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < " SHARE(119999) ") "
             "SELECT i, below(" SHARE(20000) "), below(" SHARE(2000) "), 1 + below(9), "
             "date('2020-01-01', '+' || below(1500) || ' days') FROM n;"
             "SELECT count(*), sum(quantity) FROM sale"},
    {"index", "CREATE INDEX by_customer ON sale(customer, day); CREATE INDEX by_product ON sale(product);"
              "CREATE INDEX by_name ON customer(name COLLATE NOCASE); ANALYZE; SELECT * FROM sqlite_stat1 ORDER BY 1, 2"},
    {"join", "SELECT c.region, substr(s.day, 1, 4), count(DISTINCT c.id), round(sum(s.quantity * p.price), 2) FROM sale s "
             "JOIN customer c ON c.id = s.customer JOIN product p ON p.id = s.product GROUP BY 1, 2 ORDER BY 4 DESC, 1, 2"},
    {"window", "SELECT id, rank() OVER w, sum(quantity) OVER (w ROWS 3 PRECEDING), lag(day) OVER w FROM sale "
               "WHERE product < " SHARE(600) " WINDOW w AS (PARTITION BY product ORDER BY day, id)"},
    {"text", "SELECT replace(name, 'an', 'AN'), hex(substr(name, 2, 3)), printf('%10.3f|%e', credit, credit), instr(name, 'é') "
             "FROM customer WHERE name LIKE '%l%a%' OR name GLOB '*[f-h]?? *' ORDER BY name COLLATE NOCASE, id;"
             "SELECT strftime('%Y-%W', day), length(group_concat(id)) FROM sale GROUP BY 1"},
    {"json", "SELECT t.value, count(*), avg(p.details ->> 'size'), max(json_set(p.details, '$.n', s.quantity)) "
             "FROM sale s JOIN product p ON p.id = s.product, json_each(p.details, '$.tags') t "
             "WHERE s.id < " SHARE(30000) " GROUP BY 1"},
    {"recursion", "WITH RECURSIVE walk(start, n, steps) AS (SELECT id, id, 0 FROM product WHERE id > 0 UNION ALL "
                  "SELECT start, iif(n % 2, 3 * n + 1, n / 2), steps + 1 FROM walk WHERE n > 1) "
                  "SELECT start, steps FROM walk WHERE n = 1 ORDER BY 2 DESC, 1 LIMIT 50"},
    {"sets", "SELECT customer FROM sale WHERE quantity = 9 INTERSECT SELECT customer FROM sale WHERE day > '2023' "
             "EXCEPT SELECT id FROM customer WHERE region < 20"},
    {"change", "CREATE TRIGGER tally AFTER UPDATE ON sale BEGIN INSERT INTO audit VALUES(new.day, 1) "
               "ON CONFLICT(day) DO UPDATE SET changes = changes + 1; END;"
               "BEGIN; UPDATE sale SET product = (product + 1) % " SHARE(2000) " WHERE id % 5 = 0; SAVEPOINT s;"
               "DELETE FROM sale WHERE quantity < 3; ROLLBACK TO s; DELETE FROM sale WHERE id % 7 = 0; COMMIT;"
               "SELECT * FROM audit"},
    {"upkeep", "ALTER TABLE product RENAME COLUMN label TO title; VACUUM; PRAGMA integrity_check; PRAGMA page_count"},
};

int main(void) {
  printf("SQLite %s\n", sqlite3_libversion());
  sqlite3_test_control(SQLITE_TESTCTRL_PRNG_SEED, WORK_SEED, NULL); /* so that two runs have the same coverage */
  expect(sqlite3_open(":memory:", &db), SQLITE_OK);
  expect(sqlite3_create_function(db, "below", 1, SQLITE_UTF8, NULL, sql_below, NULL, NULL), SQLITE_OK);
  run("PRAGMA temp_store = MEMORY;"
      "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT NOT NULL, region INT, credit REAL CHECK(credit >= 0));"
      "CREATE TABLE product(id INTEGER PRIMARY KEY, label TEXT UNIQUE, price REAL, details TEXT);"
      "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT, product INT, quantity INT, day TEXT);"
      "CREATE TABLE audit(day TEXT PRIMARY KEY, changes INT) WITHOUT ROWID");
  insert_customers();
  for (size_t i = 0; i < sizeof phases / sizeof *phases; i++) {
    run(phases[i].sql);
    report(phases[i].name);
  }
  small_statements();
  report("statements");
  expect(sqlite3_exec(db, "INSERT INTO customer VALUES(-1, 'x', 0, -5)", NULL, NULL, NULL), SQLITE_CONSTRAINT);
  expect(sqlite3_close(db), SQLITE_OK);
  return 0;
}
