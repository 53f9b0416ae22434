CREATE PROCEDURE IF NOT EXISTS gencache_write() MODIFIES SQL DATA SQL SECURITY INVOKER
	BEGIN
		DECLARE EXIT HANDLER FOR 1146 BEGIN END;
		attempt: LOOP
			INSERT INTO gencache_outbox VALUES (CAST(CONCAT('#', LPAD((@gencache_id := UUID_SHORT()), 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY), TRUE, @gencache_record);
			IF UUID_SHORT() < CAST(@gencache_id AS UNSIGNED) + 1000 THEN
				LEAVE attempt;
			END IF;
			DELETE FROM gencache_outbox WHERE id = CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY);
		END LOOP;
	END;

SET @gencache_migration = IF(EXISTS (SELECT 1 FROM information_schema.columns
	WHERE table_schema = DATABASE() AND table_name = 'gencache_log' AND column_name = 'taken'),
	'DROP TABLE IF EXISTS gencache_log, gencache_checks', 'DO 0');

PREPARE gencache_migration FROM @gencache_migration;

EXECUTE gencache_migration;

DEALLOCATE PREPARE gencache_migration;

CREATE TABLE IF NOT EXISTS gencache_version (version INT NOT NULL PRIMARY KEY) ENGINE = InnoDB;

INSERT IGNORE INTO gencache_version VALUES (2);

DELETE FROM gencache_version WHERE version < 2;

CREATE TABLE IF NOT EXISTS gencache_outbox (
	id BINARY(36) NOT NULL PRIMARY KEY,
	joined BOOLEAN NOT NULL,
	scopes MEDIUMBLOB NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS gencache_state (id INT NOT NULL PRIMARY KEY, fingerprint MEDIUMBLOB NOT NULL) ENGINE = InnoDB;

INSERT IGNORE INTO gencache_state SELECT 1, '{}' FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM gencache_state);

CREATE TABLE IF NOT EXISTS gencache_log (
	id BIGINT NOT NULL PRIMARY KEY,
	epoch BIGINT NOT NULL,
	seq BIGINT NOT NULL,
	nonce BIGINT NOT NULL,
	server VARBINARY(16) NOT NULL,
	unnumbered BLOB NOT NULL,
	first_taken BINARY(36),
	changes LONGBLOB NOT NULL,
	UNIQUE (epoch, seq)
) ENGINE = InnoDB;

SET @gencache_server = LEFT(SHA2(CONCAT_WS('/', @@server_id, @@hostname, @@port, UNIX_TIMESTAMP() -
	(SELECT CAST(variable_value AS SIGNED) FROM /*!80000 performance_schema */ /*M! information_schema */ .global_status
	WHERE variable_name = 'Uptime')), 256), 16),
	@gencache_epoch = 2 + 2 * CAST(CONV(LEFT(SHA2(UUID(), 256), 15), 16, 10) AS SIGNED);

INSERT IGNORE INTO gencache_log SELECT 1, @gencache_epoch, 0, @gencache_epoch, @gencache_server, '0', NULL, SPACE(0)
	FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM gencache_log);

DROP TRIGGER IF EXISTS `gencache_v2_30e751053754_insert_72abd71f8617`;

CREATE TRIGGER `gencache_v2_30e751053754_insert_72abd71f8617` AFTER INSERT ON `teams` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:teams 0 *';
		IF (@gencache_record := CONCAT('sql:teams 0',
			' id=', IFNULL(NEW.`id` + 0, 'null'))) <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	IF (@gencache_72abd71f8617_rows := IFNULL(@gencache_72abd71f8617_rows, 0) + 1) >= 1000 THEN
		IF NOT (@gencache_72abd71f8617_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_72abd71f8617_now = CAST(NOW(6) AS BINARY), @gencache_72abd71f8617_rows = 0, @gencache_72abd71f8617_mask = 0, @gencache_72abd71f8617_left = NULL, @gencache_72abd71f8617_key0 = SPACE(0);
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_72abd71f8617_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:teams 0 *' THEN
				SET @gencache_72abd71f8617_mask = CONV(CAST(@gencache_72abd71f8617_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_72abd71f8617_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_72abd71f8617_key0, ' ')) = 0 THEN
						SET @gencache_72abd71f8617_key0 = IF(LENGTH(@gencache_72abd71f8617_key0) < LENGTH(REPLACE(@gencache_72abd71f8617_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_72abd71f8617_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:teams ', @gencache_72abd71f8617_mask, @gencache_72abd71f8617_key0);
			END IF;
			SET @gencache_72abd71f8617_left = SYSDATE(6);
			IF @gencache_72abd71f8617_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_72abd71f8617_written = @gencache_record;
		ELSE
			SET @gencache_72abd71f8617_left = SYSDATE(6), @gencache_72abd71f8617_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1305 BEGIN END;
		CALL gencache_write();
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_30e751053754_update_3adea1cc713d`;

CREATE TRIGGER `gencache_v2_30e751053754_update_3adea1cc713d` AFTER UPDATE ON `teams` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:teams 0 *';
		IF (@gencache_record := CONCAT('sql:teams ',
			NULLIF(-1 - CAST(CONV(CONCAT('11111111111111111111111111111111111111111111111111111111111111',
			OLD.`id` <=> NEW.`id`, '1'), 2, -10) AS SIGNED), 0),
			' id=', IFNULL(NEW.`id` + 0, 'null'),
			IF(OLD.`id` <=> NEW.`id`, SPACE(0), CONCAT(' id=', IFNULL(OLD.`id` + 0, 'null'))))) <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	IF (@gencache_3adea1cc713d_rows := IFNULL(@gencache_3adea1cc713d_rows, 0) + 1) >= 1000 THEN
		IF NOT (@gencache_3adea1cc713d_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_3adea1cc713d_now = CAST(NOW(6) AS BINARY), @gencache_3adea1cc713d_rows = 0, @gencache_3adea1cc713d_mask = 0, @gencache_3adea1cc713d_left = NULL, @gencache_3adea1cc713d_key0 = SPACE(0);
			DO 'gencache_layout(id:integer)';
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_3adea1cc713d_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:teams 0 *' THEN
				SET @gencache_3adea1cc713d_mask = CONV(CAST(@gencache_3adea1cc713d_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_3adea1cc713d_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_3adea1cc713d_key0, ' ')) = 0 THEN
						SET @gencache_3adea1cc713d_key0 = IF(LENGTH(@gencache_3adea1cc713d_key0) < LENGTH(REPLACE(@gencache_3adea1cc713d_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_3adea1cc713d_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:teams ', @gencache_3adea1cc713d_mask, @gencache_3adea1cc713d_key0);
			END IF;
			SET @gencache_3adea1cc713d_left = SYSDATE(6);
			IF @gencache_3adea1cc713d_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_3adea1cc713d_written = @gencache_record;
		ELSE
			SET @gencache_3adea1cc713d_left = SYSDATE(6), @gencache_3adea1cc713d_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1305 BEGIN END;
		CALL gencache_write();
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_30e751053754_delete_5553948c3699`;

CREATE TRIGGER `gencache_v2_30e751053754_delete_5553948c3699` AFTER DELETE ON `teams` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:teams 0 *';
		IF (@gencache_record := CONCAT('sql:teams 0',
			' id=', IFNULL(OLD.`id` + 0, 'null'))) <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	IF (@gencache_5553948c3699_rows := IFNULL(@gencache_5553948c3699_rows, 0) + 1) >= 1000 THEN
		IF NOT (@gencache_5553948c3699_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_5553948c3699_now = CAST(NOW(6) AS BINARY), @gencache_5553948c3699_rows = 0, @gencache_5553948c3699_mask = 0, @gencache_5553948c3699_left = NULL, @gencache_5553948c3699_key0 = SPACE(0);
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_5553948c3699_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:teams 0 *' THEN
				SET @gencache_5553948c3699_mask = CONV(CAST(@gencache_5553948c3699_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_5553948c3699_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_5553948c3699_key0, ' ')) = 0 THEN
						SET @gencache_5553948c3699_key0 = IF(LENGTH(@gencache_5553948c3699_key0) < LENGTH(REPLACE(@gencache_5553948c3699_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_5553948c3699_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:teams ', @gencache_5553948c3699_mask, @gencache_5553948c3699_key0);
			END IF;
			SET @gencache_5553948c3699_left = SYSDATE(6);
			IF @gencache_5553948c3699_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_5553948c3699_written = @gencache_record;
		ELSE
			SET @gencache_5553948c3699_left = SYSDATE(6), @gencache_5553948c3699_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1305 BEGIN END;
		CALL gencache_write();
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_193690cf72e2_insert_21444fe099bf`;

CREATE TRIGGER `gencache_v2_193690cf72e2_insert_21444fe099bf` AFTER INSERT ON `people` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:people 0 *';
		IF (@gencache_record := CONCAT('sql:people 0',
			' id=', IFNULL(NEW.`id` + 0, 'null'),
			' team=', IFNULL(NEW.`team` + 0, 'null'),
			' name=', IFNULL(IF(CONVERT(NEW.`name` USING utf8mb4) COLLATE utf8mb4_bin REGEXP '[^ -~]', '*', LEFT(SHA2(RTRIM(LEFT(LOWER(CONVERT(NEW.`name` USING utf8mb4) COLLATE utf8mb4_bin), 200)), 256), 16)), 'null'),
			' token=', IFNULL(LOWER(HEX(NEW.`token`)), 'null'))) <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	IF (@gencache_21444fe099bf_rows := IFNULL(@gencache_21444fe099bf_rows, 0) + 1) >= 1000 THEN
		IF NOT (@gencache_21444fe099bf_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_21444fe099bf_now = CAST(NOW(6) AS BINARY), @gencache_21444fe099bf_rows = 0, @gencache_21444fe099bf_mask = 0, @gencache_21444fe099bf_left = NULL, @gencache_21444fe099bf_key0 = SPACE(0), @gencache_21444fe099bf_key1 = SPACE(0), @gencache_21444fe099bf_key2 = SPACE(0), @gencache_21444fe099bf_key3 = SPACE(0);
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_21444fe099bf_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:people 0 *' THEN
				SET @gencache_21444fe099bf_mask = CONV(CAST(@gencache_21444fe099bf_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_21444fe099bf_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record)), ' team=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_21444fe099bf_key0, ' ')) = 0 THEN
						SET @gencache_21444fe099bf_key0 = IF(LENGTH(@gencache_21444fe099bf_key0) < LENGTH(REPLACE(@gencache_21444fe099bf_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_21444fe099bf_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				IF @gencache_21444fe099bf_key1 <> ' team=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' team=', @gencache_record)), ' name=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_21444fe099bf_key1, ' ')) = 0 THEN
						SET @gencache_21444fe099bf_key1 = IF(LENGTH(@gencache_21444fe099bf_key1) < LENGTH(REPLACE(@gencache_21444fe099bf_key1, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_21444fe099bf_key1, @gencache_items), ' team=*');
					END IF;
				END IF;
				IF @gencache_21444fe099bf_key2 <> ' name=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' name=', @gencache_record)), ' token=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_21444fe099bf_key2, ' ')) = 0 THEN
						SET @gencache_21444fe099bf_key2 = IF(LENGTH(@gencache_21444fe099bf_key2) < LENGTH(REPLACE(@gencache_21444fe099bf_key2, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_21444fe099bf_key2, @gencache_items), ' name=*');
					END IF;
				END IF;
				IF @gencache_21444fe099bf_key3 <> ' token=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' token=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_21444fe099bf_key3, ' ')) = 0 THEN
						SET @gencache_21444fe099bf_key3 = IF(LENGTH(@gencache_21444fe099bf_key3) < LENGTH(REPLACE(@gencache_21444fe099bf_key3, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_21444fe099bf_key3, @gencache_items), ' token=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:people ', @gencache_21444fe099bf_mask, @gencache_21444fe099bf_key0, @gencache_21444fe099bf_key1, @gencache_21444fe099bf_key2, @gencache_21444fe099bf_key3);
			END IF;
			SET @gencache_21444fe099bf_left = SYSDATE(6);
			IF @gencache_21444fe099bf_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_21444fe099bf_written = @gencache_record;
		ELSE
			SET @gencache_21444fe099bf_left = SYSDATE(6), @gencache_21444fe099bf_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1305 BEGIN END;
		CALL gencache_write();
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_193690cf72e2_update_dc20c4eb3504`;

CREATE TRIGGER `gencache_v2_193690cf72e2_update_dc20c4eb3504` AFTER UPDATE ON `people` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:people 0 *';
		IF (@gencache_record := CONCAT('sql:people ',
			NULLIF(-1 - CAST(CONV(CONCAT('1111111111111111111111111111111111111111111111111111111111',
			OLD.`seen` <=> NEW.`seen`,
			CAST(OLD.`token` AS BINARY) <=> NEW.`token`,
			CAST(OLD.`name` AS BINARY) <=> NEW.`name`,
			OLD.`team` <=> NEW.`team`,
			OLD.`id` <=> NEW.`id`, '1'), 2, -10) AS SIGNED), 0),
			' id=', IFNULL(NEW.`id` + 0, 'null'),
			IF(OLD.`id` <=> NEW.`id`, SPACE(0), CONCAT(' id=', IFNULL(OLD.`id` + 0, 'null'))),
			' team=', IFNULL(NEW.`team` + 0, 'null'),
			IF(OLD.`team` <=> NEW.`team`, SPACE(0), CONCAT(' team=', IFNULL(OLD.`team` + 0, 'null'))),
			' name=', IFNULL(IF(CONVERT(NEW.`name` USING utf8mb4) COLLATE utf8mb4_bin REGEXP '[^ -~]', '*', LEFT(SHA2(RTRIM(LEFT(LOWER(CONVERT(NEW.`name` USING utf8mb4) COLLATE utf8mb4_bin), 200)), 256), 16)), 'null'),
			IF(CAST(OLD.`name` AS BINARY) <=> NEW.`name`, SPACE(0), CONCAT(' name=', IFNULL(IF(CONVERT(OLD.`name` USING utf8mb4) COLLATE utf8mb4_bin REGEXP '[^ -~]', '*', LEFT(SHA2(RTRIM(LEFT(LOWER(CONVERT(OLD.`name` USING utf8mb4) COLLATE utf8mb4_bin), 200)), 256), 16)), 'null'))),
			' token=', IFNULL(LOWER(HEX(NEW.`token`)), 'null'),
			IF(CAST(OLD.`token` AS BINARY) <=> NEW.`token`, SPACE(0), CONCAT(' token=', IFNULL(LOWER(HEX(OLD.`token`)), 'null'))))) <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	IF (@gencache_dc20c4eb3504_rows := IFNULL(@gencache_dc20c4eb3504_rows, 0) + 1) >= 1000 THEN
		IF NOT (@gencache_dc20c4eb3504_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_dc20c4eb3504_now = CAST(NOW(6) AS BINARY), @gencache_dc20c4eb3504_rows = 0, @gencache_dc20c4eb3504_mask = 0, @gencache_dc20c4eb3504_left = NULL, @gencache_dc20c4eb3504_key0 = SPACE(0), @gencache_dc20c4eb3504_key1 = SPACE(0), @gencache_dc20c4eb3504_key2 = SPACE(0), @gencache_dc20c4eb3504_key3 = SPACE(0);
			DO 'gencache_layout(id:integer,team:integer,name:loosetext,token:uuidbytes,seen)';
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_dc20c4eb3504_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:people 0 *' THEN
				SET @gencache_dc20c4eb3504_mask = CONV(CAST(@gencache_dc20c4eb3504_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_dc20c4eb3504_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record)), ' team=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_dc20c4eb3504_key0, ' ')) = 0 THEN
						SET @gencache_dc20c4eb3504_key0 = IF(LENGTH(@gencache_dc20c4eb3504_key0) < LENGTH(REPLACE(@gencache_dc20c4eb3504_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_dc20c4eb3504_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				IF @gencache_dc20c4eb3504_key1 <> ' team=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' team=', @gencache_record)), ' name=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_dc20c4eb3504_key1, ' ')) = 0 THEN
						SET @gencache_dc20c4eb3504_key1 = IF(LENGTH(@gencache_dc20c4eb3504_key1) < LENGTH(REPLACE(@gencache_dc20c4eb3504_key1, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_dc20c4eb3504_key1, @gencache_items), ' team=*');
					END IF;
				END IF;
				IF @gencache_dc20c4eb3504_key2 <> ' name=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' name=', @gencache_record)), ' token=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_dc20c4eb3504_key2, ' ')) = 0 THEN
						SET @gencache_dc20c4eb3504_key2 = IF(LENGTH(@gencache_dc20c4eb3504_key2) < LENGTH(REPLACE(@gencache_dc20c4eb3504_key2, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_dc20c4eb3504_key2, @gencache_items), ' name=*');
					END IF;
				END IF;
				IF @gencache_dc20c4eb3504_key3 <> ' token=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' token=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_dc20c4eb3504_key3, ' ')) = 0 THEN
						SET @gencache_dc20c4eb3504_key3 = IF(LENGTH(@gencache_dc20c4eb3504_key3) < LENGTH(REPLACE(@gencache_dc20c4eb3504_key3, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_dc20c4eb3504_key3, @gencache_items), ' token=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:people ', @gencache_dc20c4eb3504_mask, @gencache_dc20c4eb3504_key0, @gencache_dc20c4eb3504_key1, @gencache_dc20c4eb3504_key2, @gencache_dc20c4eb3504_key3);
			END IF;
			SET @gencache_dc20c4eb3504_left = SYSDATE(6);
			IF @gencache_dc20c4eb3504_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_dc20c4eb3504_written = @gencache_record;
		ELSE
			SET @gencache_dc20c4eb3504_left = SYSDATE(6), @gencache_dc20c4eb3504_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1305 BEGIN END;
		CALL gencache_write();
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_193690cf72e2_delete_6dba5a0bb456`;

CREATE TRIGGER `gencache_v2_193690cf72e2_delete_6dba5a0bb456` AFTER DELETE ON `people` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:people 0 *';
		IF (@gencache_record := CONCAT('sql:people 0',
			' id=', IFNULL(OLD.`id` + 0, 'null'),
			' team=', IFNULL(OLD.`team` + 0, 'null'),
			' name=', IFNULL(IF(CONVERT(OLD.`name` USING utf8mb4) COLLATE utf8mb4_bin REGEXP '[^ -~]', '*', LEFT(SHA2(RTRIM(LEFT(LOWER(CONVERT(OLD.`name` USING utf8mb4) COLLATE utf8mb4_bin), 200)), 256), 16)), 'null'),
			' token=', IFNULL(LOWER(HEX(OLD.`token`)), 'null'))) <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	IF (@gencache_6dba5a0bb456_rows := IFNULL(@gencache_6dba5a0bb456_rows, 0) + 1) >= 1000 THEN
		IF NOT (@gencache_6dba5a0bb456_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_6dba5a0bb456_now = CAST(NOW(6) AS BINARY), @gencache_6dba5a0bb456_rows = 0, @gencache_6dba5a0bb456_mask = 0, @gencache_6dba5a0bb456_left = NULL, @gencache_6dba5a0bb456_key0 = SPACE(0), @gencache_6dba5a0bb456_key1 = SPACE(0), @gencache_6dba5a0bb456_key2 = SPACE(0), @gencache_6dba5a0bb456_key3 = SPACE(0);
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_6dba5a0bb456_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:people 0 *' THEN
				SET @gencache_6dba5a0bb456_mask = CONV(CAST(@gencache_6dba5a0bb456_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_6dba5a0bb456_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record)), ' team=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_6dba5a0bb456_key0, ' ')) = 0 THEN
						SET @gencache_6dba5a0bb456_key0 = IF(LENGTH(@gencache_6dba5a0bb456_key0) < LENGTH(REPLACE(@gencache_6dba5a0bb456_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_6dba5a0bb456_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				IF @gencache_6dba5a0bb456_key1 <> ' team=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' team=', @gencache_record)), ' name=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_6dba5a0bb456_key1, ' ')) = 0 THEN
						SET @gencache_6dba5a0bb456_key1 = IF(LENGTH(@gencache_6dba5a0bb456_key1) < LENGTH(REPLACE(@gencache_6dba5a0bb456_key1, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_6dba5a0bb456_key1, @gencache_items), ' team=*');
					END IF;
				END IF;
				IF @gencache_6dba5a0bb456_key2 <> ' name=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' name=', @gencache_record)), ' token=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_6dba5a0bb456_key2, ' ')) = 0 THEN
						SET @gencache_6dba5a0bb456_key2 = IF(LENGTH(@gencache_6dba5a0bb456_key2) < LENGTH(REPLACE(@gencache_6dba5a0bb456_key2, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_6dba5a0bb456_key2, @gencache_items), ' name=*');
					END IF;
				END IF;
				IF @gencache_6dba5a0bb456_key3 <> ' token=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' token=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_6dba5a0bb456_key3, ' ')) = 0 THEN
						SET @gencache_6dba5a0bb456_key3 = IF(LENGTH(@gencache_6dba5a0bb456_key3) < LENGTH(REPLACE(@gencache_6dba5a0bb456_key3, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_6dba5a0bb456_key3, @gencache_items), ' token=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:people ', @gencache_6dba5a0bb456_mask, @gencache_6dba5a0bb456_key0, @gencache_6dba5a0bb456_key1, @gencache_6dba5a0bb456_key2, @gencache_6dba5a0bb456_key3);
			END IF;
			SET @gencache_6dba5a0bb456_left = SYSDATE(6);
			IF @gencache_6dba5a0bb456_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_6dba5a0bb456_written = @gencache_record;
		ELSE
			SET @gencache_6dba5a0bb456_left = SYSDATE(6), @gencache_6dba5a0bb456_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1305 BEGIN END;
		CALL gencache_write();
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_193690cf72e2_ondelete_eac979c0fffc`;

CREATE TRIGGER `gencache_v2_193690cf72e2_ondelete_eac979c0fffc` AFTER DELETE ON `teams` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:people 0 *';
		IF (@gencache_record := CONCAT('sql:people 0',
			' id=*',
			' team=', IFNULL(OLD.`id` + 0, 'null'),
			' name=*',
			' token=*')) <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	IF (@gencache_eac979c0fffc_rows := IFNULL(@gencache_eac979c0fffc_rows, 0) + 1) >= 1000 THEN
		IF NOT (@gencache_eac979c0fffc_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_eac979c0fffc_now = CAST(NOW(6) AS BINARY), @gencache_eac979c0fffc_rows = 0, @gencache_eac979c0fffc_mask = 0, @gencache_eac979c0fffc_left = NULL, @gencache_eac979c0fffc_key0 = SPACE(0), @gencache_eac979c0fffc_key1 = SPACE(0), @gencache_eac979c0fffc_key2 = SPACE(0), @gencache_eac979c0fffc_key3 = SPACE(0);
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_eac979c0fffc_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:people 0 *' THEN
				SET @gencache_eac979c0fffc_mask = CONV(CAST(@gencache_eac979c0fffc_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_eac979c0fffc_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record)), ' team=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_eac979c0fffc_key0, ' ')) = 0 THEN
						SET @gencache_eac979c0fffc_key0 = IF(LENGTH(@gencache_eac979c0fffc_key0) < LENGTH(REPLACE(@gencache_eac979c0fffc_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_eac979c0fffc_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				IF @gencache_eac979c0fffc_key1 <> ' team=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' team=', @gencache_record)), ' name=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_eac979c0fffc_key1, ' ')) = 0 THEN
						SET @gencache_eac979c0fffc_key1 = IF(LENGTH(@gencache_eac979c0fffc_key1) < LENGTH(REPLACE(@gencache_eac979c0fffc_key1, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_eac979c0fffc_key1, @gencache_items), ' team=*');
					END IF;
				END IF;
				IF @gencache_eac979c0fffc_key2 <> ' name=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' name=', @gencache_record)), ' token=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_eac979c0fffc_key2, ' ')) = 0 THEN
						SET @gencache_eac979c0fffc_key2 = IF(LENGTH(@gencache_eac979c0fffc_key2) < LENGTH(REPLACE(@gencache_eac979c0fffc_key2, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_eac979c0fffc_key2, @gencache_items), ' name=*');
					END IF;
				END IF;
				IF @gencache_eac979c0fffc_key3 <> ' token=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' token=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_eac979c0fffc_key3, ' ')) = 0 THEN
						SET @gencache_eac979c0fffc_key3 = IF(LENGTH(@gencache_eac979c0fffc_key3) < LENGTH(REPLACE(@gencache_eac979c0fffc_key3, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_eac979c0fffc_key3, @gencache_items), ' token=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:people ', @gencache_eac979c0fffc_mask, @gencache_eac979c0fffc_key0, @gencache_eac979c0fffc_key1, @gencache_eac979c0fffc_key2, @gencache_eac979c0fffc_key3);
			END IF;
			SET @gencache_eac979c0fffc_left = SYSDATE(6);
			IF @gencache_eac979c0fffc_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_eac979c0fffc_written = @gencache_record;
		ELSE
			SET @gencache_eac979c0fffc_left = SYSDATE(6), @gencache_eac979c0fffc_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1305 BEGIN END;
		CALL gencache_write();
	END;
END;

INSERT INTO gencache_outbox VALUES (UUID(), FALSE, 'sql:');
