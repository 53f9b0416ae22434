DO $$
BEGIN
	IF to_regnamespace('"gencache_public"') IS NULL THEN
		CREATE SCHEMA "gencache_public";
		GRANT USAGE ON SCHEMA "gencache_public" TO PUBLIC;
	END IF;
END
$$;

DO $g$
DECLARE
	old regprocedure;
BEGIN
	IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('"public".gencache_outbox') AND attname = 'xid') THEN
		RETURN;
	END IF;
	LOCK TABLE "public".gencache_outbox;
	DROP FUNCTION IF EXISTS "public".gencache_advance(bytea, integer, bigint, bigint);
	DROP SEQUENCE IF EXISTS "public".gencache_checks;
	DROP TABLE IF EXISTS "public".gencache_log, "public".gencache_state;
	UPDATE "public".gencache_version SET version = 2;

	TRUNCATE "public".gencache_outbox;
	ALTER TABLE "public".gencache_outbox DROP COLUMN xid;
	CREATE OR REPLACE FUNCTION "public".gencache_forward() RETURNS trigger
	LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	BEGIN
		IF to_regclass('"gencache_public".gencache_changes') IS NOT NULL THEN
			INSERT INTO "gencache_public".gencache_changes (record) SELECT 'x' || encode(scope, 'hex') FROM unnest(NEW.scopes) scope;
		END IF;
		RETURN NULL;
	END
	$$;
	REVOKE EXECUTE ON FUNCTION "public".gencache_forward() FROM PUBLIC;
	CREATE OR REPLACE TRIGGER gencache_forward BEFORE INSERT ON "public".gencache_outbox
	FOR EACH ROW EXECUTE FUNCTION "public".gencache_forward();

	FOR old IN SELECT oid FROM pg_proc WHERE pronamespace = to_regnamespace('"public"') AND proname ~ '^gencache_[0-9a-f]{12}$' LOOP
		EXECUTE format('CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql AS %L', old, 'BEGIN RETURN NULL; END');
	END LOOP;
END
$g$;

CREATE UNLOGGED TABLE IF NOT EXISTS "gencache_public".gencache_changes (
	xid bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
	record text NOT NULL
) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

CREATE INDEX IF NOT EXISTS gencache_changes_xid ON "gencache_public".gencache_changes (xid);

CREATE UNLOGGED TABLE IF NOT EXISTS "gencache_public".gencache_log (
	id bigint NOT NULL,
	epoch bigint NOT NULL,
	seq bigint NOT NULL,
	size integer NOT NULL,
	trimmed bigint NOT NULL,
	server text NOT NULL,
	snapshot text NOT NULL,
	records text NOT NULL
) WITH (vacuum_truncate = false);

CREATE INDEX IF NOT EXISTS gencache_log_id ON "gencache_public".gencache_log (id);

CREATE INDEX IF NOT EXISTS gencache_log_seq ON "gencache_public".gencache_log (epoch, seq);

CREATE UNLOGGED TABLE IF NOT EXISTS "gencache_public".gencache_state (
	epoch bigint NOT NULL,
	backlog boolean NOT NULL,
	fingerprint text NOT NULL
);

CREATE UNLOGGED TABLE IF NOT EXISTS "gencache_public".gencache_version (version integer NOT NULL);

INSERT INTO "gencache_public".gencache_version SELECT 2 WHERE NOT EXISTS (SELECT FROM "gencache_public".gencache_version);

CREATE SEQUENCE IF NOT EXISTS "gencache_public".gencache_epoch MINVALUE 0;

CREATE SEQUENCE IF NOT EXISTS "gencache_public".gencache_head MINVALUE 0;

GRANT SELECT ON SEQUENCE "gencache_public".gencache_epoch, "gencache_public".gencache_head TO PUBLIC;

CREATE OR REPLACE FUNCTION "public".gencache_home() RETURNS integer LANGUAGE sql AS 'SELECT 2';

CREATE OR REPLACE FUNCTION "gencache_public".gencache_check(after_epoch bigint, after_seq bigint, since text, OUT outcome text,
	OUT head_id bigint, OUT head_epoch bigint, OUT head_seq bigint, OUT reached bigint, OUT numbered text, OUT unnumbered text)
LANGUAGE plpgsql STABLE SET lock_timeout = '400ms'
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
	head record;
	batch record;
	seen pg_snapshot;
	began bigint;
	bytes bigint;
	parts text[];
BEGIN
	IF current_setting('transaction_isolation') = 'serializable' THEN
		outcome := 'serializable';
		RETURN;
	END IF;
	SELECT l.id, l.epoch, l.seq, l.trimmed, l.snapshot, l.server, l.xmin::text::bigint <> l.id % 4294967296 AS reloaded
	INTO head FROM "gencache_public".gencache_log l ORDER BY l.id DESC LIMIT 1;
	IF NOT FOUND THEN
		outcome := 'lost';
		head_epoch := (SELECT last_value FROM "gencache_public".gencache_epoch);
		RETURN;
	END IF;
	head_id := head.id;
	head_epoch := head.epoch;
	head_seq := head.seq;

	IF after_epoch = head_epoch AND after_seq = head_seq AND since <> '' THEN
		seen := since;
	ELSE
		seen := head.snapshot;
		FOR batch IN
			SELECT l.seq - l.size AS before, l.seq, l.records FROM "gencache_public".gencache_log l
			WHERE l.epoch = head_epoch AND l.seq > greatest(head.trimmed, CASE WHEN after_epoch = head_epoch THEN after_seq END)
			ORDER BY l.seq
		LOOP
			EXIT WHEN batch.before <> reached OR reached - began >= 10000 OR bytes >= 2097152;
			parts := array_append(parts, batch.records);
			began := coalesce(began, batch.before);
			bytes := coalesce(bytes, 0) + octet_length(batch.records);
			reached := batch.seq;
		END LOOP;
		numbered := array_to_string(parts, '');
	END IF;

	IF reached < head_seq THEN
		outcome := 'more';
	ELSE
		parts := ARRAY(
			SELECT CASE WHEN octet_length(c.record) <= 4096 THEN concat(c.xid, ' ', replace(c.record, chr(10), ' '), chr(10)) END
			FROM (
			SELECT c.ctid, c.xid, c.record FROM "gencache_public".gencache_changes c
			WHERE c.xid >= pg_snapshot_xmax(seen)::text::bigint AND c.xid < pg_snapshot_xmax(pg_current_snapshot())::text::bigint
			UNION ALL
			SELECT c.ctid, c.xid, c.record FROM "gencache_public".gencache_changes c
			WHERE c.xid = ANY (ARRAY(
				SELECT x::text::bigint FROM pg_snapshot_xip(seen) x WHERE pg_visible_in_snapshot(x, pg_current_snapshot())))
		) c LIMIT 10000 + 1);
		IF parts = '{}' THEN
			outcome := 'complete';
		ELSIF cardinality(parts) > 10000 OR array_position(parts, NULL) IS NOT NULL THEN
			outcome := 'incomplete';
		ELSE
			outcome := 'complete';
			unnumbered := array_to_string(parts, '');
		END IF;
	END IF;
	IF head.reloaded OR head.server <> concat_ws('/', extract(epoch FROM pg_postmaster_start_time()),
		pg_relation_filepath('"gencache_public".gencache_changes'), to_regprocedure('"public".gencache_home()')::oid) THEN
		outcome := 'lost';
	END IF;
END
$$;

GRANT EXECUTE ON FUNCTION "gencache_public".gencache_check TO PUBLIC;

CREATE OR REPLACE PROCEDURE "gencache_public".gencache_recheck(after_epoch bigint, after_seq bigint, since text, OUT outcome text,
	OUT head_id bigint, OUT head_epoch bigint, OUT head_seq bigint, OUT reached bigint, OUT numbered text, OUT unnumbered text, OUT activity text)
LANGUAGE plpgsql AS $$
BEGIN
	IF current_setting('transaction_isolation') <> 'read committed' THEN
		COMMIT;
		SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
	END IF;
	SELECT c.*, concat(pg_current_snapshot(), ' ', pg_postmaster_start_time())
	INTO outcome, head_id, head_epoch, head_seq, reached, numbered, unnumbered, activity
	FROM "gencache_public".gencache_check(after_epoch, after_seq, since) c;
END
$$;

GRANT EXECUTE ON PROCEDURE "gencache_public".gencache_recheck TO PUBLIC;

CREATE OR REPLACE PROCEDURE "gencache_public".gencache_advance(extra text, extra_count bigint, retain bigint, ended bigint, next_epoch bigint,
	OUT head_id bigint, OUT head_epoch bigint, OUT head_seq bigint, OUT lost boolean, OUT has_backlog boolean)
LANGUAGE plpgsql AS $$
DECLARE
	head record;
	seen pg_snapshot;
	taken pg_snapshot;
	overflows boolean;
	line_count bigint := 0;
	batch text;
	trimmed_to bigint := 0;
	swept bigint;
BEGIN
	IF current_setting('transaction_isolation') <> 'read committed' THEN
		COMMIT;
		SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
	END IF;
	PERFORM pg_advisory_xact_lock(1734700643, hashtext('"gencache_public".gencache_changes'));
	PERFORM set_config('lock_timeout', '400ms', true), set_config('synchronous_commit', 'local', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true);
	LOCK TABLE "gencache_public".gencache_changes IN ROW EXCLUSIVE MODE;

	SELECT l.id, l.epoch, l.seq, l.trimmed, l.snapshot, l.server, l.xmin::text::bigint <> l.id % 4294967296 AS reloaded
	INTO head FROM "gencache_public".gencache_log l ORDER BY l.id DESC LIMIT 1;
	SELECT e.last_value, h.last_value, (SELECT bool_or(s.backlog) FROM "gencache_public".gencache_state s WHERE s.epoch = head.epoch)
	INTO head_epoch, head_seq, has_backlog FROM "gencache_public".gencache_epoch e, "gencache_public".gencache_head h;
	lost := has_backlog IS NULL OR head.reloaded OR head.epoch <> head_epoch OR head.seq <> head_seq
		OR head.server <> concat_ws('/', extract(epoch FROM pg_postmaster_start_time()),
		pg_relation_filepath('"gencache_public".gencache_changes'), to_regprocedure('"public".gencache_home()')::oid);
	head_id := coalesce(head.id, 0);
	head_epoch := coalesce(head.epoch, head_epoch);
	has_backlog := has_backlog AND NOT lost;

	IF ended IS NULL AND lost OR ended <> head_epoch THEN
		RETURN;
	ELSIF ended IS NOT NULL THEN
		DELETE FROM "gencache_public".gencache_log;
		DELETE FROM "gencache_public".gencache_state;
		INSERT INTO "gencache_public".gencache_state (epoch, backlog, fingerprint) VALUES (next_epoch, true, '{}');
		head_epoch := next_epoch;
		head_seq := 0;
		lost := false;
		taken := pg_current_snapshot();
	ELSE
		seen := head.snapshot;
		trimmed_to := head.trimmed;
		IF has_backlog THEN
			DELETE FROM "gencache_public".gencache_changes WHERE ctid = ANY (ARRAY(
				SELECT c.ctid FROM "gencache_public".gencache_changes c
				WHERE c.xid < pg_snapshot_xmax(seen)::text::bigint AND pg_visible_in_snapshot(c.xid::text::xid8, seen) LIMIT 25000));
			GET DIAGNOSTICS swept = ROW_COUNT;
			has_backlog := swept = 25000;
		END IF;

		WITH moved AS (
			DELETE FROM "gencache_public".gencache_changes c
			WHERE c.ctid = ANY (ARRAY(SELECT n.ctid FROM (
			SELECT c.ctid, c.xid, c.record FROM "gencache_public".gencache_changes c
			WHERE c.xid >= pg_snapshot_xmax(seen)::text::bigint AND c.xid < pg_snapshot_xmax(pg_current_snapshot())::text::bigint
			UNION ALL
			SELECT c.ctid, c.xid, c.record FROM "gencache_public".gencache_changes c
			WHERE c.xid = ANY (ARRAY(
				SELECT x::text::bigint FROM pg_snapshot_xip(seen) x WHERE pg_visible_in_snapshot(x, pg_current_snapshot())))
		) n LIMIT 50000 + 1))
			RETURNING c.xid, c.record, split_part(replace(c.record, chr(10), ' '), ' ', 1) COLLATE "C" AS scope
		), lines AS (
			SELECT DISTINCT CASE WHEN count(*) OVER (PARTITION BY c.scope) > 10000 AND c.scope LIKE 'sql:%'
				THEN concat(pg_current_xact_id(), ' ', c.scope, ' 0 *', chr(10))
				ELSE concat(c.xid, ' ', replace(c.record, chr(10), ' '), chr(10)) END COLLATE "C" AS line
			FROM moved c
		), totals AS (
			SELECT count(*) AS n, (SELECT count(*) FROM moved) > 50000 OR coalesce(sum(octet_length(line)), 0) > 3145728 AS too_many
			FROM lines
		)
		SELECT pg_current_snapshot(), t.n, t.too_many, CASE WHEN NOT t.too_many THEN (SELECT string_agg(line, '') FROM lines) END
		INTO taken, line_count, overflows, batch FROM totals t;
		IF overflows THEN
			line_count := 1;
			batch := concat(pg_current_xact_id(), ' x67656e63616368653a7265736574', chr(10));
			has_backlog := true;
		END IF;
		IF overflows OR swept IS NOT NULL THEN
			UPDATE "gencache_public".gencache_state s SET backlog = has_backlog WHERE s.epoch = head_epoch;
		END IF;
		IF line_count + extra_count = 0 THEN
			RETURN;
		END IF;
	END IF;

	head_id := pg_current_xact_id()::text::bigint;
	head_seq := head_seq + line_count + extra_count;
	IF head_seq - retain - trimmed_to > least(retain / 8, 1000) THEN
		DELETE FROM "gencache_public".gencache_log l
		WHERE l.epoch = head_epoch AND l.seq BETWEEN trimmed_to AND least(head_seq - retain, trimmed_to + 50000);
		trimmed_to := least(head_seq - retain, trimmed_to + 50000);
	END IF;
	INSERT INTO "gencache_public".gencache_log (id, epoch, seq, size, trimmed, server, snapshot, records)
	VALUES (head_id, head_epoch, head_seq, line_count + extra_count, trimmed_to, concat_ws('/', extract(epoch FROM pg_postmaster_start_time()),
		pg_relation_filepath('"gencache_public".gencache_changes'), to_regprocedure('"public".gencache_home()')::oid),
		taken, concat(batch, extra));
	PERFORM setval('"gencache_public".gencache_head', head_seq);
	IF ended IS NOT NULL THEN
		PERFORM setval('"gencache_public".gencache_epoch', head_epoch);
	END IF;
END
$$;

GRANT EXECUTE ON PROCEDURE "gencache_public".gencache_advance TO PUBLIC;

CREATE OR REPLACE FUNCTION "gencache_public".gencache_fingerprint(text,
	OUT schema_name text, OUT table_name text, OUT summary text, OUT trigger_summary text, OUT needs_repair boolean) RETURNS SETOF record
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
RETURN QUERY WITH RECURSIVE links(source, target) AS (
	SELECT p.relnamespace, c.relnamespace
	FROM pg_inherits i JOIN pg_class p ON p.oid = i.inhparent JOIN pg_class c ON c.oid = i.inhrelid
	WHERE c.relpersistence <> 't' AND c.relkind IN ('r', 'p', 'f')
	UNION
	SELECT t.relnamespace, v.relnamespace
	FROM pg_rewrite r JOIN pg_class v ON v.oid = r.ev_class
	JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
	JOIN pg_class t ON t.oid = d.refobjid
	WHERE r.oid >= 16384 AND d.objid >= 16384 AND v.relpersistence <> 't'
	UNION
	SELECT t.relnamespace, coalesce(f.pronamespace, c.relnamespace)
	FROM pg_policy p JOIN pg_class t ON t.oid = p.polrelid
	JOIN pg_depend d ON d.classid = 'pg_policy'::regclass AND d.objid = p.oid AND d.refobjid >= 16384
	LEFT JOIN pg_proc f ON d.refclassid = 'pg_proc'::regclass AND f.oid = d.refobjid
	LEFT JOIN pg_class c ON d.refclassid = 'pg_class'::regclass AND c.oid = d.refobjid
), reached(oid) AS (
	SELECT oid FROM pg_namespace
	WHERE nspname = ANY (current_schemas(false)) OR lower(nspname) IN (SELECT lower(json_array_elements_text($1::text::json)))
	UNION
	SELECT target FROM links JOIN reached ON source = reached.oid
), schemas AS (
	SELECT oid, nspname::text FROM pg_namespace WHERE oid IN (SELECT oid FROM reached)
), relations AS (
	SELECT c.oid, c.relnamespace, s.nspname, c.relname::text, c.relkind, c.relrowsecurity, c.relispartition
	FROM pg_class c JOIN schemas s ON s.oid = c.relnamespace
	WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'c') AND c.relpersistence <> 't'
)
, watched AS (
	SELECT t.tgrelid AS oid, string_agg(concat(t.oid, '/', t.xmin, t.tgenabled), ',' ORDER BY t.oid) AS state,
		bool_or(t.tgtype = 29 AND t.tgparentid = 0) AS is_root, bool_or(t.tgtype = 32) AS sees_truncate,
		bool_or(t.tgenabled = 'O') AS is_weakened
	FROM pg_trigger t WHERE t.tgfoid = ANY (ARRAY(
		SELECT oid FROM pg_proc WHERE proname ~ '^gencache_v2_' AND pronamespace = to_regnamespace('"public"')))
	GROUP BY t.tgrelid
), followed AS (
	SELECT c.oid, c.relname::text, c.relnamespace, c.relkind, c.relowner, c.relacl, c.reloptions, c.relfilenode,
		c.relrowsecurity, c.relforcerowsecurity, w.state, w.is_root, w.sees_truncate, w.is_weakened
	FROM pg_class c LEFT JOIN watched w ON w.oid = c.oid
	WHERE c.oid = ANY (ARRAY(
		SELECT oid FROM watched
		UNION SELECT oid FROM relations WHERE relkind IN ('v', 'c')
		UNION SELECT inhrelid FROM pg_inherits WHERE inhparent IN (SELECT oid FROM watched)))
), roles(oid) AS (
	SELECT refobjid FROM pg_shdepend
	WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND refclassid = 'pg_authid'::regclass
	UNION SELECT datdba FROM pg_database WHERE datname = current_database()
	UNION SELECT oid FROM pg_roles WHERE rolsuper OR rolname = 'pg_read_all_data'
	UNION SELECT m.member FROM roles r JOIN pg_auth_members m ON m.roleid = r.oid
), facts(namespace, fact) AS (
	SELECT oid, concat_ws('/', nspowner, coalesce(nspacl, acldefault('n', nspowner))) FROM pg_namespace WHERE oid IN (SELECT oid FROM schemas)
	UNION ALL
	SELECT f.relnamespace, concat_ws('/', f.oid, f.relname, f.relowner, f.relacl, f.relrowsecurity, f.relforcerowsecurity, f.state,
		CASE WHEN f.relkind = 'v' THEN f.reloptions END,
		CASE WHEN f.sees_truncate IS NOT TRUE THEN f.relfilenode END,
		(SELECT string_agg(concat(inhparent, '/', xmin), ',' ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = f.oid),
		(SELECT sum(xmin::text::bigint) FROM pg_rewrite WHERE ev_class = f.oid),
		(SELECT sum(xmin::text::bigint) FROM pg_attribute WHERE attrelid = f.oid AND attnum > 0),
		(SELECT sum(xmin::text::bigint) FROM pg_policy WHERE polrelid = f.oid))
	FROM followed f
	UNION ALL
	SELECT relnamespace, concat(oid, '/', relname) FROM relations WHERE relname IN (SELECT relname FROM followed)
	UNION ALL
	SELECT pronamespace, concat(oid, '/', xmin) FROM pg_proc WHERE oid >= 16384
	UNION ALL
	SELECT oprnamespace, concat(oid, '/', xmin) FROM pg_operator WHERE oid >= 16384
	UNION ALL
	SELECT (SELECT typnamespace FROM pg_type WHERE oid = e.enumtypid), concat(e.oid, '/', e.xmin) FROM pg_enum e
	UNION ALL
	SELECT to_regnamespace('"public"')::oid, concat_ws('/', c.oid, c.xmin, (SELECT xmin FROM pg_proc WHERE oid = c.castfunc))
	FROM pg_cast c WHERE c.oid >= 16384
	UNION ALL
	SELECT to_regnamespace('"public"')::oid, concat_ws('/', r.oid, r.rolname, r.rolsuper, r.rolinherit, r.rolbypassrls,
		(SELECT sum(m.xmin::text::bigint + m.member::bigint) FROM pg_auth_members m WHERE m.roleid = r.oid))
	FROM pg_roles r WHERE r.oid IN (SELECT oid FROM roles)
)
SELECT s.nspname, '', sum(hashtextextended(f.fact, 0))::text, '', false FROM facts f JOIN schemas s ON s.oid = f.namespace GROUP BY s.nspname
UNION ALL
SELECT (SELECT nspname::text FROM pg_namespace WHERE oid = f.relnamespace), f.relname, concat(f.oid, '/', f.relfilenode), left(md5(f.state), 12), false
FROM followed f WHERE f.is_root
UNION ALL
SELECT '', '', concat_ws('/',
		(SELECT sum(hashtextextended(relname, oid::bigint)) FROM relations),
		(SELECT sum(oid::bigint) FROM pg_trigger WHERE oid >= 16384),
		(SELECT sum(oid::bigint) FROM pg_rewrite WHERE oid >= 16384 AND rulename <> '_RETURN')),
	'', EXISTS (SELECT FROM followed WHERE is_weakened AND pg_has_role(relowner, 'USAGE'));
END
$$;

GRANT EXECUTE ON FUNCTION "gencache_public".gencache_fingerprint TO PUBLIC;

DO $$
DECLARE
	granted record;
BEGIN
	FOR granted IN
		SELECT t.name, a.privilege_type AS privilege, CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS grantee
		FROM (VALUES ('gencache_changes', 'gencache_outbox'), ('gencache_log', 'gencache_version'),
			('gencache_state', 'gencache_version'), ('gencache_version', 'gencache_version')) t(name, model),
		aclexplode(coalesce(
			(SELECT coalesce(relacl, acldefault('r', relowner)) FROM pg_class WHERE relname = t.model AND relnamespace = to_regnamespace('"public"')),
			(SELECT defaclacl FROM pg_default_acl WHERE defaclobjtype = 'r' AND defaclnamespace = to_regnamespace('"public"')
				AND defaclrole = (SELECT oid FROM pg_roles WHERE rolname = current_user)))) a
		WHERE a.privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
	LOOP
		EXECUTE format('GRANT %s ON %s.%I TO %s', granted.privilege, '"gencache_public"', granted.name, granted.grantee);
		IF granted.name = 'gencache_log' AND granted.privilege = 'INSERT' THEN
			EXECUTE format('GRANT UPDATE ON SEQUENCE %s, %s TO %s', '"gencache_public".gencache_epoch', '"gencache_public".gencache_head', granted.grantee);
		END IF;
	END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION "public"."gencache_v2_30e751053754"() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
-- gencache_layout(id:integer) 19f12f3f0c0b
DECLARE
	counted bigint := set_config('gencache.t1d0bd301e948_rows', (concat('0', current_setting('gencache.t1d0bd301e948_rows', true))::bigint + 1)::text, true);
	mask bigint;
	items text;
BEGIN
	IF counted > 1000000000000000 THEN
		RETURN NULL;
	END IF;
	BEGIN
		IF TG_OP = 'UPDATE' THEN
			mask := translate(ARRAY[
				OLD."id" IS DISTINCT FROM NEW."id",
				false]::text, 'tf{,}', '10')::bit(2)::bigint;
			IF mask = 0 THEN
				RETURN NULL;
			ELSIF mask & (2) = 0 THEN
				items := concat(
					' id=', coalesce(OLD."id"::bigint::text, 'null'));
			ELSE
				items := concat(
					' id=', coalesce(OLD."id"::bigint::text, 'null'), 
					' id=', coalesce(NEW."id"::bigint::text, 'null'));
			END IF;
		ELSIF TG_OP = 'INSERT' THEN
			items := concat(
					' id=', coalesce(NEW."id"::bigint::text, 'null'));
		ELSIF TG_OP = 'DELETE' THEN
			items := concat(
					' id=', coalesce(OLD."id"::bigint::text, 'null'));
		ELSE
			items := ' *';
		END IF;
		LOCK TABLE "gencache_public".gencache_changes IN ROW EXCLUSIVE MODE;
	EXCEPTION WHEN OTHERS THEN
		IF to_regclass('"gencache_public".gencache_changes') IS NULL THEN
			RETURN NULL;
		END IF;
		mask := NULL;
		items := ' *';
	END;
	IF counted > 1000 THEN
		DECLARE
			written text := coalesce(nullif(current_setting('gencache.t1d0bd301e948_written', true), ''), '0 ');
			covered bigint := split_part(written, ' ', 1);
			unwritten text := '';
			item text;
			prefix text;
		BEGIN
			mask := covered | coalesce(mask, -1);
			IF mask <> covered THEN
				written := concat(mask, ' ');
			END IF;
			FOREACH item IN ARRAY string_to_array(ltrim(items), ' ') LOOP
				prefix := ' ' || split_part(item, '=', 1) || '=';
				CONTINUE WHEN strpos(written, prefix || '* ') > 0 OR strpos(written, ' ' || item || ' ') > 0;
				IF octet_length(written) - octet_length(replace(written, prefix, '')) >= 1000 * octet_length(prefix) THEN
					item := ltrim(prefix) || '*';
					written := regexp_replace(written, prefix || '[^ ]*', '', 'g');
				END IF;
				written := written || item || ' ';
				unwritten := unwritten || ' ' || item;
			END LOOP;
			IF unwritten = '' AND mask = covered THEN
				RETURN NULL;
			END IF;
			items := unwritten;
			PERFORM set_config('gencache.t1d0bd301e948_written', written, true);
			IF mask = -1 AND octet_length(written) - octet_length(replace(written, '=*', '=')) = 1 THEN
				PERFORM set_config('gencache.t1d0bd301e948_rows', '1000000000000000', true);
			END IF;
		END;
	END IF;
	INSERT INTO "gencache_public".gencache_changes (record) VALUES (concat('sql:teams ', coalesce(mask, 0), items));
	RETURN NULL;
END
$$;

DO $$
BEGIN
	REVOKE EXECUTE ON FUNCTION "public"."gencache_v2_30e751053754"() FROM PUBLIC;
	EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', '"public"."gencache_v2_30e751053754"'::regproc,
		(SELECT relowner::regrole FROM pg_class WHERE oid = '"public"."teams"'::regclass));
END
$$;

CREATE OR REPLACE TRIGGER gencache_v2_30e751053754_rows AFTER INSERT OR UPDATE OR DELETE ON "public"."teams" FOR EACH ROW EXECUTE FUNCTION "public"."gencache_v2_30e751053754"('1abda76cefdb');

ALTER TABLE "public"."teams" ENABLE ALWAYS TRIGGER gencache_v2_30e751053754_rows;

CREATE OR REPLACE TRIGGER gencache_v2_30e751053754_truncate AFTER TRUNCATE ON "public"."teams" EXECUTE FUNCTION "public"."gencache_v2_30e751053754"('1abda76cefdb');

ALTER TABLE "public"."teams" ENABLE ALWAYS TRIGGER gencache_v2_30e751053754_truncate;

CREATE OR REPLACE FUNCTION "public"."gencache_v2_193690cf72e2"() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
-- gencache_layout(id:integer,team:integer,name:text,token:uuid,seen) 49e5e1a7991a
DECLARE
	counted bigint := set_config('gencache.taf059b644003_rows', (concat('0', current_setting('gencache.taf059b644003_rows', true))::bigint + 1)::text, true);
	mask bigint;
	items text;
BEGIN
	IF counted > 1000000000000000 THEN
		RETURN NULL;
	END IF;
	BEGIN
		IF TG_OP = 'UPDATE' THEN
			mask := translate(ARRAY[
				OLD."seen" IS DISTINCT FROM NEW."seen",
				OLD."token" IS DISTINCT FROM NEW."token",
				OLD."name" COLLATE "C" IS DISTINCT FROM NEW."name" COLLATE "C",
				OLD."team" IS DISTINCT FROM NEW."team",
				OLD."id" IS DISTINCT FROM NEW."id",
				false]::text, 'tf{,}', '10')::bit(6)::bigint;
			IF mask = 0 THEN
				RETURN NULL;
			ELSIF mask & (30) = 0 THEN
				items := concat(
					' id=', coalesce(OLD."id"::bigint::text, 'null'),
					' team=', coalesce(OLD."team"::bigint::text, 'null'),
					' name=', coalesce(left(encode(sha256(convert_to(rtrim(left(lower(OLD."name"::text COLLATE "C"), 200)), 'UTF8')), 'hex'), 16), 'null'),
					' token=', coalesce(OLD."token"::uuid::text, 'null'));
			ELSE
				items := concat(
					' id=', coalesce(OLD."id"::bigint::text, 'null'),
					' team=', coalesce(OLD."team"::bigint::text, 'null'),
					' name=', coalesce(left(encode(sha256(convert_to(rtrim(left(lower(OLD."name"::text COLLATE "C"), 200)), 'UTF8')), 'hex'), 16), 'null'),
					' token=', coalesce(OLD."token"::uuid::text, 'null'), 
					' id=', coalesce(NEW."id"::bigint::text, 'null'),
					' team=', coalesce(NEW."team"::bigint::text, 'null'),
					' name=', coalesce(left(encode(sha256(convert_to(rtrim(left(lower(NEW."name"::text COLLATE "C"), 200)), 'UTF8')), 'hex'), 16), 'null'),
					' token=', coalesce(NEW."token"::uuid::text, 'null'));
			END IF;
		ELSIF TG_OP = 'INSERT' THEN
			items := concat(
					' id=', coalesce(NEW."id"::bigint::text, 'null'),
					' team=', coalesce(NEW."team"::bigint::text, 'null'),
					' name=', coalesce(left(encode(sha256(convert_to(rtrim(left(lower(NEW."name"::text COLLATE "C"), 200)), 'UTF8')), 'hex'), 16), 'null'),
					' token=', coalesce(NEW."token"::uuid::text, 'null'));
		ELSIF TG_OP = 'DELETE' THEN
			items := concat(
					' id=', coalesce(OLD."id"::bigint::text, 'null'),
					' team=', coalesce(OLD."team"::bigint::text, 'null'),
					' name=', coalesce(left(encode(sha256(convert_to(rtrim(left(lower(OLD."name"::text COLLATE "C"), 200)), 'UTF8')), 'hex'), 16), 'null'),
					' token=', coalesce(OLD."token"::uuid::text, 'null'));
		ELSE
			items := ' *';
		END IF;
		LOCK TABLE "gencache_public".gencache_changes IN ROW EXCLUSIVE MODE;
	EXCEPTION WHEN OTHERS THEN
		IF to_regclass('"gencache_public".gencache_changes') IS NULL THEN
			RETURN NULL;
		END IF;
		mask := NULL;
		items := ' *';
	END;
	IF counted > 1000 THEN
		DECLARE
			written text := coalesce(nullif(current_setting('gencache.taf059b644003_written', true), ''), '0 ');
			covered bigint := split_part(written, ' ', 1);
			unwritten text := '';
			item text;
			prefix text;
		BEGIN
			mask := covered | coalesce(mask, -1);
			IF mask <> covered THEN
				written := concat(mask, ' ');
			END IF;
			FOREACH item IN ARRAY string_to_array(ltrim(items), ' ') LOOP
				prefix := ' ' || split_part(item, '=', 1) || '=';
				CONTINUE WHEN strpos(written, prefix || '* ') > 0 OR strpos(written, ' ' || item || ' ') > 0;
				IF octet_length(written) - octet_length(replace(written, prefix, '')) >= 1000 * octet_length(prefix) THEN
					item := ltrim(prefix) || '*';
					written := regexp_replace(written, prefix || '[^ ]*', '', 'g');
				END IF;
				written := written || item || ' ';
				unwritten := unwritten || ' ' || item;
			END LOOP;
			IF unwritten = '' AND mask = covered THEN
				RETURN NULL;
			END IF;
			items := unwritten;
			PERFORM set_config('gencache.taf059b644003_written', written, true);
			IF mask = -1 AND octet_length(written) - octet_length(replace(written, '=*', '=')) = 4 THEN
				PERFORM set_config('gencache.taf059b644003_rows', '1000000000000000', true);
			END IF;
		END;
	END IF;
	INSERT INTO "gencache_public".gencache_changes (record) VALUES (concat('sql:people ', coalesce(mask, 0), items));
	RETURN NULL;
END
$$;

DO $$
BEGIN
	REVOKE EXECUTE ON FUNCTION "public"."gencache_v2_193690cf72e2"() FROM PUBLIC;
	EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', '"public"."gencache_v2_193690cf72e2"'::regproc,
		(SELECT relowner::regrole FROM pg_class WHERE oid = '"public"."people"'::regclass));
END
$$;

CREATE OR REPLACE TRIGGER gencache_v2_193690cf72e2_rows AFTER INSERT OR UPDATE OR DELETE ON "public"."people" FOR EACH ROW EXECUTE FUNCTION "public"."gencache_v2_193690cf72e2"('3cae77d72171');

ALTER TABLE "public"."people" ENABLE ALWAYS TRIGGER gencache_v2_193690cf72e2_rows;

CREATE OR REPLACE TRIGGER gencache_v2_193690cf72e2_truncate AFTER TRUNCATE ON "public"."people" EXECUTE FUNCTION "public"."gencache_v2_193690cf72e2"('3cae77d72171');

ALTER TABLE "public"."people" ENABLE ALWAYS TRIGGER gencache_v2_193690cf72e2_truncate;

INSERT INTO "gencache_public".gencache_changes (record) VALUES ('x73716c3a');
