CREATE TABLE IF NOT EXISTS gencache_log (
	seq INTEGER PRIMARY KEY,
	nonce INTEGER NOT NULL DEFAULT (random()),
	scope BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS gencache_catalog (
	retain INTEGER NOT NULL,
	schema_version INTEGER NOT NULL,
	definitions TEXT NOT NULL
);

DROP TRIGGER IF EXISTS gencache_trim;

CREATE TRIGGER IF NOT EXISTS gencache_retain AFTER INSERT ON gencache_log WHEN NEW.seq % 128 = 0 BEGIN
	DELETE FROM gencache_log WHERE seq BETWEEN 1 AND NEW.seq - (SELECT retain FROM gencache_catalog);
END;

DROP TABLE IF EXISTS gencache_state;

CREATE TABLE IF NOT EXISTS gencache_version (version INTEGER PRIMARY KEY);

INSERT OR IGNORE INTO gencache_version VALUES (2);

DELETE FROM gencache_version WHERE version < 2;

DROP TRIGGER IF EXISTS "gencache_v2_30e751053754_replace_update";

DROP TRIGGER IF EXISTS "gencache_v2_30e751053754_replace_insert";

DROP TRIGGER IF EXISTS "gencache_v2_30e751053754_update";

DROP VIEW IF EXISTS "gencache_v2_30e751053754_change";

DROP TRIGGER IF EXISTS "gencache_v2_30e751053754_delete";

DROP TRIGGER IF EXISTS "gencache_v2_30e751053754_insert";

CREATE TRIGGER gencache_v2_30e751053754_insert AFTER INSERT ON "teams" BEGIN
	INSERT INTO gencache_log (scope)
	SELECT 'sql:teams 0'
		|| ' id=' || CASE typeof("id") WHEN 'integer' THEN "id" WHEN 'null' THEN 'null' ELSE '*' END
	FROM (SELECT *, -1e308 AS "id" FROM "teams" AS t WHERE rowid = NEW.rowid);
END;

CREATE TRIGGER gencache_v2_30e751053754_delete BEFORE DELETE ON "teams" BEGIN
	INSERT INTO gencache_log (scope)
	SELECT 'sql:teams 0'
		|| ' id=' || CASE typeof("id") WHEN 'integer' THEN "id" WHEN 'null' THEN 'null' ELSE '*' END
	FROM (SELECT *, -1e308 AS "id" FROM "teams" AS t WHERE rowid = OLD.rowid);
END;

CREATE VIEW gencache_v2_30e751053754_change AS SELECT (SELECT 'sql:teams '
	|| nullif(((OLD."id" IS NOT NEW."id" COLLATE BINARY) << 1)
		| -(OLD.rowid <> NEW.rowid), 0)
	|| ' id=' || CASE typeof(OLD."id") WHEN 'integer' THEN OLD."id" WHEN 'null' THEN 'null' ELSE '*' END
	|| ' id=' || CASE typeof(NEW."id") WHEN 'integer' THEN NEW."id" WHEN 'null' THEN 'null' ELSE '*' END) AS record
FROM (SELECT -1e308 AS "id", -1e308 AS "rowid") AS OLD,
	(SELECT 1e308 AS "id", 1e308 AS "rowid") AS NEW
LIMIT 1;

CREATE TRIGGER gencache_v2_30e751053754_update AFTER UPDATE ON "teams" BEGIN /* gencache_layout(id:integer) */
	INSERT INTO gencache_log (scope)
	SELECT record FROM gencache_v2_30e751053754_change WHERE record IS NOT NULL;
END;

CREATE TRIGGER gencache_v2_30e751053754_replace_insert BEFORE INSERT ON "teams" BEGIN
	INSERT INTO gencache_log (scope)
	SELECT 'sql:teams 0'
		|| ' id=' || CASE typeof("id") WHEN 'integer' THEN "id" WHEN 'null' THEN 'null' ELSE '*' END
	FROM (SELECT *, -1e308 AS "id" FROM "teams" AS t WHERE rowid = NEW.rowid);
END;

CREATE TRIGGER gencache_v2_30e751053754_replace_update BEFORE UPDATE OF rowid, _rowid_, oid, "id" ON "teams" BEGIN
	INSERT INTO gencache_log (scope)
	SELECT 'sql:teams 0'
		|| ' id=' || CASE typeof("id") WHEN 'integer' THEN "id" WHEN 'null' THEN 'null' ELSE '*' END
	FROM (SELECT *, -1e308 AS "id" FROM "teams" AS t WHERE rowid = NEW.rowid AND NOT (rowid = OLD.rowid));
END;

DROP TRIGGER IF EXISTS "gencache_v2_193690cf72e2_replace_update";

DROP TRIGGER IF EXISTS "gencache_v2_193690cf72e2_replace_insert";

DROP VIEW IF EXISTS "gencache_v2_193690cf72e2_new";

DROP TRIGGER IF EXISTS "gencache_v2_193690cf72e2_update";

DROP VIEW IF EXISTS "gencache_v2_193690cf72e2_change";

DROP TRIGGER IF EXISTS "gencache_v2_193690cf72e2_delete";

DROP TRIGGER IF EXISTS "gencache_v2_193690cf72e2_insert";

CREATE TRIGGER gencache_v2_193690cf72e2_insert AFTER INSERT ON "people" BEGIN
	INSERT INTO gencache_log (scope)
	SELECT 'sql:people 0'
		|| ' id=' || CASE typeof("id") WHEN 'integer' THEN "id" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' team=' || CASE typeof("team") WHEN 'integer' THEN "team" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' name=' || CASE typeof("name") WHEN 'null' THEN 'null' WHEN 'real' THEN '*' ELSE '''' || hex(substr(CAST("name" AS TEXT), 1, 200)) END
		|| ' token=' || CASE WHEN "token" IS NULL THEN 'null' WHEN typeof("token") = 'blob' THEN iif(length("token") = 16, lower(hex("token")), '*') WHEN length(replace("token", '-', '')) = 32 AND "token" NOT GLOB '*[^0-9A-Fa-f-]*' THEN lower(replace("token", '-', '')) ELSE '*' END
	FROM (SELECT *, -1e308 AS "id", -1e308 AS "team", -1e308 AS "name", -1e308 AS "token" FROM "people" AS t WHERE rowid = NEW.rowid);
END;

CREATE TRIGGER gencache_v2_193690cf72e2_delete BEFORE DELETE ON "people" BEGIN
	INSERT INTO gencache_log (scope)
	SELECT 'sql:people 0'
		|| ' id=' || CASE typeof("id") WHEN 'integer' THEN "id" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' team=' || CASE typeof("team") WHEN 'integer' THEN "team" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' name=' || CASE typeof("name") WHEN 'null' THEN 'null' WHEN 'real' THEN '*' ELSE '''' || hex(substr(CAST("name" AS TEXT), 1, 200)) END
		|| ' token=' || CASE WHEN "token" IS NULL THEN 'null' WHEN typeof("token") = 'blob' THEN iif(length("token") = 16, lower(hex("token")), '*') WHEN length(replace("token", '-', '')) = 32 AND "token" NOT GLOB '*[^0-9A-Fa-f-]*' THEN lower(replace("token", '-', '')) ELSE '*' END
	FROM (SELECT *, -1e308 AS "id", -1e308 AS "team", -1e308 AS "name", -1e308 AS "token" FROM "people" AS t WHERE rowid = OLD.rowid);
END;

CREATE VIEW gencache_v2_193690cf72e2_change AS SELECT (SELECT 'sql:people '
	|| nullif(((OLD."id" IS NOT NEW."id" COLLATE BINARY) << 1)
		| ((OLD."team" IS NOT NEW."team" COLLATE BINARY) << 2)
		| ((OLD."name" IS NOT NEW."name" COLLATE BINARY) << 3)
		| ((OLD."token" IS NOT NEW."token" COLLATE BINARY) << 4)
		| ((OLD."seen" IS NOT NEW."seen" COLLATE BINARY) << 5)
		| -(OLD.rowid <> NEW.rowid), 0)
	|| ' id=' || CASE typeof(OLD."id") WHEN 'integer' THEN OLD."id" WHEN 'null' THEN 'null' ELSE '*' END
	|| ' team=' || CASE typeof(OLD."team") WHEN 'integer' THEN OLD."team" WHEN 'null' THEN 'null' ELSE '*' END
	|| ' name=' || CASE typeof(OLD."name") WHEN 'null' THEN 'null' WHEN 'real' THEN '*' ELSE '''' || hex(substr(CAST(OLD."name" AS TEXT), 1, 200)) END
	|| ' token=' || CASE WHEN OLD."token" IS NULL THEN 'null' WHEN typeof(OLD."token") = 'blob' THEN iif(length(OLD."token") = 16, lower(hex(OLD."token")), '*') WHEN length(replace(OLD."token", '-', '')) = 32 AND OLD."token" NOT GLOB '*[^0-9A-Fa-f-]*' THEN lower(replace(OLD."token", '-', '')) ELSE '*' END
	|| ' id=' || CASE typeof(NEW."id") WHEN 'integer' THEN NEW."id" WHEN 'null' THEN 'null' ELSE '*' END
	|| ' team=' || CASE typeof(NEW."team") WHEN 'integer' THEN NEW."team" WHEN 'null' THEN 'null' ELSE '*' END
	|| ' name=' || CASE typeof(NEW."name") WHEN 'null' THEN 'null' WHEN 'real' THEN '*' ELSE '''' || hex(substr(CAST(NEW."name" AS TEXT), 1, 200)) END
	|| ' token=' || CASE WHEN NEW."token" IS NULL THEN 'null' WHEN typeof(NEW."token") = 'blob' THEN iif(length(NEW."token") = 16, lower(hex(NEW."token")), '*') WHEN length(replace(NEW."token", '-', '')) = 32 AND NEW."token" NOT GLOB '*[^0-9A-Fa-f-]*' THEN lower(replace(NEW."token", '-', '')) ELSE '*' END) AS record
FROM (SELECT -1e308 AS "id", -1e308 AS "team", -1e308 AS "name", -1e308 AS "token", -1e308 AS "seen", -1e308 AS "rowid") AS OLD,
	(SELECT 1e308 AS "id", 1e308 AS "team", 1e308 AS "name", 1e308 AS "token", 1e308 AS "seen", 1e308 AS "rowid") AS NEW
LIMIT 1;

CREATE TRIGGER gencache_v2_193690cf72e2_update AFTER UPDATE ON "people" BEGIN /* gencache_layout(id:integer,team:integer,name:text,token:uuidbytes,seen) */
	INSERT INTO gencache_log (scope)
	SELECT record FROM gencache_v2_193690cf72e2_change WHERE record IS NOT NULL;
END;

CREATE VIEW gencache_v2_193690cf72e2_new AS SELECT (SELECT NEW."id") AS "id",
	(SELECT NEW."id" IS 1e308) AS gencache_unsure
FROM (SELECT 1e308 AS "id") AS NEW;

CREATE TRIGGER gencache_v2_193690cf72e2_replace_insert BEFORE INSERT ON "people" BEGIN
	INSERT INTO gencache_log (scope)
	SELECT 'sql:people 0'
		|| ' id=' || CASE typeof("id") WHEN 'integer' THEN "id" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' team=' || CASE typeof("team") WHEN 'integer' THEN "team" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' name=' || CASE typeof("name") WHEN 'null' THEN 'null' WHEN 'real' THEN '*' ELSE '''' || hex(substr(CAST("name" AS TEXT), 1, 200)) END
		|| ' token=' || CASE WHEN "token" IS NULL THEN 'null' WHEN typeof("token") = 'blob' THEN iif(length("token") = 16, lower(hex("token")), '*') WHEN length(replace("token", '-', '')) = 32 AND "token" NOT GLOB '*[^0-9A-Fa-f-]*' THEN lower(replace("token", '-', '')) ELSE '*' END
	FROM (SELECT *, -1e308 AS "id", -1e308 AS "team", -1e308 AS "name", -1e308 AS "token" FROM "people" AS t WHERE rowid = NEW.rowid)
	UNION ALL SELECT 'sql:people 0'
		|| ' id=' || CASE typeof("id") WHEN 'integer' THEN "id" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' team=' || CASE typeof("team") WHEN 'integer' THEN "team" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' name=' || CASE typeof("name") WHEN 'null' THEN 'null' WHEN 'real' THEN '*' ELSE '''' || hex(substr(CAST("name" AS TEXT), 1, 200)) END
		|| ' token=' || CASE WHEN "token" IS NULL THEN 'null' WHEN typeof("token") = 'blob' THEN iif(length("token") = 16, lower(hex("token")), '*') WHEN length(replace("token", '-', '')) = 32 AND "token" NOT GLOB '*[^0-9A-Fa-f-]*' THEN lower(replace("token", '-', '')) ELSE '*' END
	FROM (SELECT *, -1e308 AS "id", -1e308 AS "team", -1e308 AS "name", -1e308 AS "token" FROM "people" AS t)
	WHERE "id" = (SELECT "id" FROM gencache_v2_193690cf72e2_new) COLLATE "BINARY"
	UNION ALL SELECT 'sql:people 0 *' FROM gencache_v2_193690cf72e2_new WHERE gencache_unsure;
END;

CREATE TRIGGER gencache_v2_193690cf72e2_replace_update BEFORE UPDATE OF "id", rowid, _rowid_, oid ON "people" BEGIN
	INSERT INTO gencache_log (scope)
	SELECT 'sql:people 0'
		|| ' id=' || CASE typeof("id") WHEN 'integer' THEN "id" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' team=' || CASE typeof("team") WHEN 'integer' THEN "team" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' name=' || CASE typeof("name") WHEN 'null' THEN 'null' WHEN 'real' THEN '*' ELSE '''' || hex(substr(CAST("name" AS TEXT), 1, 200)) END
		|| ' token=' || CASE WHEN "token" IS NULL THEN 'null' WHEN typeof("token") = 'blob' THEN iif(length("token") = 16, lower(hex("token")), '*') WHEN length(replace("token", '-', '')) = 32 AND "token" NOT GLOB '*[^0-9A-Fa-f-]*' THEN lower(replace("token", '-', '')) ELSE '*' END
	FROM (SELECT *, -1e308 AS "id", -1e308 AS "team", -1e308 AS "name", -1e308 AS "token" FROM "people" AS t WHERE rowid = NEW.rowid AND NOT (rowid = OLD.rowid))
	UNION ALL SELECT 'sql:people 0'
		|| ' id=' || CASE typeof("id") WHEN 'integer' THEN "id" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' team=' || CASE typeof("team") WHEN 'integer' THEN "team" WHEN 'null' THEN 'null' ELSE '*' END
		|| ' name=' || CASE typeof("name") WHEN 'null' THEN 'null' WHEN 'real' THEN '*' ELSE '''' || hex(substr(CAST("name" AS TEXT), 1, 200)) END
		|| ' token=' || CASE WHEN "token" IS NULL THEN 'null' WHEN typeof("token") = 'blob' THEN iif(length("token") = 16, lower(hex("token")), '*') WHEN length(replace("token", '-', '')) = 32 AND "token" NOT GLOB '*[^0-9A-Fa-f-]*' THEN lower(replace("token", '-', '')) ELSE '*' END
	FROM (SELECT *, -1e308 AS "id", -1e308 AS "team", -1e308 AS "name", -1e308 AS "token" FROM "people" AS t WHERE NOT (rowid = OLD.rowid))
	WHERE "id" = (SELECT "id" FROM gencache_v2_193690cf72e2_new) COLLATE "BINARY"
	UNION ALL SELECT 'sql:people 0 *' FROM gencache_v2_193690cf72e2_new WHERE gencache_unsure;
END;

INSERT INTO gencache_log (scope) VALUES (x'73716c3a');
