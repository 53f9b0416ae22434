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

DROP TRIGGER IF EXISTS `gencache_v2_30e751053754_insert_738f06e38d93`;

CREATE TRIGGER `gencache_v2_30e751053754_insert_738f06e38d93` AFTER INSERT ON `teams` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:teams 0 *';
		SET @gencache_record = CONCAT('sql:teams 0',
			' id=', IFNULL(NEW.`id` + 0, 'null')); IF @gencache_record <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	SET @gencache_738f06e38d93_rows = IFNULL(@gencache_738f06e38d93_rows, 0) + 1; IF @gencache_738f06e38d93_rows >= 1000 THEN
		IF NOT (@gencache_738f06e38d93_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_738f06e38d93_now = CAST(NOW(6) AS BINARY), @gencache_738f06e38d93_rows = 0, @gencache_738f06e38d93_mask = 0, @gencache_738f06e38d93_left = NULL, @gencache_738f06e38d93_key0 = SPACE(0);
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_738f06e38d93_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:teams 0 *' THEN
				SET @gencache_738f06e38d93_mask = CONV(CAST(@gencache_738f06e38d93_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_738f06e38d93_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_738f06e38d93_key0, ' ')) = 0 THEN
						SET @gencache_738f06e38d93_key0 = IF(LENGTH(@gencache_738f06e38d93_key0) < LENGTH(REPLACE(@gencache_738f06e38d93_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_738f06e38d93_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:teams ', @gencache_738f06e38d93_mask, @gencache_738f06e38d93_key0);
			END IF;
			SET @gencache_738f06e38d93_left = SYSDATE(6);
			IF @gencache_738f06e38d93_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_738f06e38d93_written = @gencache_record;
		ELSE
			SET @gencache_738f06e38d93_left = SYSDATE(6), @gencache_738f06e38d93_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1146 BEGIN END;
		attempt: LOOP
			SET @gencache_id = UUID_SHORT(); INSERT INTO gencache_outbox VALUES (CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY), TRUE, @gencache_record);
			IF UUID_SHORT() < CAST(@gencache_id AS UNSIGNED) + 1000 THEN
				LEAVE attempt;
			END IF;
			DELETE FROM gencache_outbox WHERE id = CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY);
		END LOOP;
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_30e751053754_update_62cbf522adf9`;

CREATE TRIGGER `gencache_v2_30e751053754_update_62cbf522adf9` AFTER UPDATE ON `teams` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:teams 0 *';
		SET @gencache_record = CONCAT('sql:teams ',
			NULLIF(-1 - CAST(CONV(CONCAT('11111111111111111111111111111111111111111111111111111111111111',
			OLD.`id` <=> NEW.`id`, '1'), 2, -10) AS SIGNED), 0),
			' id=', IFNULL(NEW.`id` + 0, 'null'),
			IF(OLD.`id` <=> NEW.`id`, SPACE(0), CONCAT(' id=', IFNULL(OLD.`id` + 0, 'null')))); IF @gencache_record <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	SET @gencache_62cbf522adf9_rows = IFNULL(@gencache_62cbf522adf9_rows, 0) + 1; IF @gencache_62cbf522adf9_rows >= 1000 THEN
		IF NOT (@gencache_62cbf522adf9_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_62cbf522adf9_now = CAST(NOW(6) AS BINARY), @gencache_62cbf522adf9_rows = 0, @gencache_62cbf522adf9_mask = 0, @gencache_62cbf522adf9_left = NULL, @gencache_62cbf522adf9_key0 = SPACE(0);
			DO 'gencache_layout(id:integer)';
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_62cbf522adf9_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:teams 0 *' THEN
				SET @gencache_62cbf522adf9_mask = CONV(CAST(@gencache_62cbf522adf9_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_62cbf522adf9_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_62cbf522adf9_key0, ' ')) = 0 THEN
						SET @gencache_62cbf522adf9_key0 = IF(LENGTH(@gencache_62cbf522adf9_key0) < LENGTH(REPLACE(@gencache_62cbf522adf9_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_62cbf522adf9_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:teams ', @gencache_62cbf522adf9_mask, @gencache_62cbf522adf9_key0);
			END IF;
			SET @gencache_62cbf522adf9_left = SYSDATE(6);
			IF @gencache_62cbf522adf9_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_62cbf522adf9_written = @gencache_record;
		ELSE
			SET @gencache_62cbf522adf9_left = SYSDATE(6), @gencache_62cbf522adf9_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1146 BEGIN END;
		attempt: LOOP
			SET @gencache_id = UUID_SHORT(); INSERT INTO gencache_outbox VALUES (CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY), TRUE, @gencache_record);
			IF UUID_SHORT() < CAST(@gencache_id AS UNSIGNED) + 1000 THEN
				LEAVE attempt;
			END IF;
			DELETE FROM gencache_outbox WHERE id = CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY);
		END LOOP;
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_30e751053754_delete_678cf8e856ba`;

CREATE TRIGGER `gencache_v2_30e751053754_delete_678cf8e856ba` AFTER DELETE ON `teams` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:teams 0 *';
		SET @gencache_record = CONCAT('sql:teams 0',
			' id=', IFNULL(OLD.`id` + 0, 'null')); IF @gencache_record <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	SET @gencache_678cf8e856ba_rows = IFNULL(@gencache_678cf8e856ba_rows, 0) + 1; IF @gencache_678cf8e856ba_rows >= 1000 THEN
		IF NOT (@gencache_678cf8e856ba_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_678cf8e856ba_now = CAST(NOW(6) AS BINARY), @gencache_678cf8e856ba_rows = 0, @gencache_678cf8e856ba_mask = 0, @gencache_678cf8e856ba_left = NULL, @gencache_678cf8e856ba_key0 = SPACE(0);
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_678cf8e856ba_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:teams 0 *' THEN
				SET @gencache_678cf8e856ba_mask = CONV(CAST(@gencache_678cf8e856ba_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_678cf8e856ba_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_678cf8e856ba_key0, ' ')) = 0 THEN
						SET @gencache_678cf8e856ba_key0 = IF(LENGTH(@gencache_678cf8e856ba_key0) < LENGTH(REPLACE(@gencache_678cf8e856ba_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_678cf8e856ba_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:teams ', @gencache_678cf8e856ba_mask, @gencache_678cf8e856ba_key0);
			END IF;
			SET @gencache_678cf8e856ba_left = SYSDATE(6);
			IF @gencache_678cf8e856ba_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_678cf8e856ba_written = @gencache_record;
		ELSE
			SET @gencache_678cf8e856ba_left = SYSDATE(6), @gencache_678cf8e856ba_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1146 BEGIN END;
		attempt: LOOP
			SET @gencache_id = UUID_SHORT(); INSERT INTO gencache_outbox VALUES (CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY), TRUE, @gencache_record);
			IF UUID_SHORT() < CAST(@gencache_id AS UNSIGNED) + 1000 THEN
				LEAVE attempt;
			END IF;
			DELETE FROM gencache_outbox WHERE id = CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY);
		END LOOP;
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_193690cf72e2_insert_40a97233afcb`;

CREATE TRIGGER `gencache_v2_193690cf72e2_insert_40a97233afcb` AFTER INSERT ON `people` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:people 0 *';
		SET @gencache_record = CONCAT('sql:people 0',
			' id=', IFNULL(NEW.`id` + 0, 'null'),
			' team=', IFNULL(NEW.`team` + 0, 'null'),
			' name=', IFNULL(IF(CONVERT(NEW.`name` USING utf8mb4) COLLATE utf8mb4_bin REGEXP '[^ -~]', '*', LEFT(SHA2(RTRIM(LEFT(LOWER(CONVERT(NEW.`name` USING utf8mb4) COLLATE utf8mb4_bin), 200)), 256), 16)), 'null'),
			' token=', IFNULL(LOWER(HEX(NEW.`token`)), 'null')); IF @gencache_record <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	SET @gencache_40a97233afcb_rows = IFNULL(@gencache_40a97233afcb_rows, 0) + 1; IF @gencache_40a97233afcb_rows >= 1000 THEN
		IF NOT (@gencache_40a97233afcb_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_40a97233afcb_now = CAST(NOW(6) AS BINARY), @gencache_40a97233afcb_rows = 0, @gencache_40a97233afcb_mask = 0, @gencache_40a97233afcb_left = NULL, @gencache_40a97233afcb_key0 = SPACE(0), @gencache_40a97233afcb_key1 = SPACE(0), @gencache_40a97233afcb_key2 = SPACE(0), @gencache_40a97233afcb_key3 = SPACE(0);
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_40a97233afcb_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:people 0 *' THEN
				SET @gencache_40a97233afcb_mask = CONV(CAST(@gencache_40a97233afcb_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_40a97233afcb_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record)), ' team=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_40a97233afcb_key0, ' ')) = 0 THEN
						SET @gencache_40a97233afcb_key0 = IF(LENGTH(@gencache_40a97233afcb_key0) < LENGTH(REPLACE(@gencache_40a97233afcb_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_40a97233afcb_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				IF @gencache_40a97233afcb_key1 <> ' team=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' team=', @gencache_record)), ' name=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_40a97233afcb_key1, ' ')) = 0 THEN
						SET @gencache_40a97233afcb_key1 = IF(LENGTH(@gencache_40a97233afcb_key1) < LENGTH(REPLACE(@gencache_40a97233afcb_key1, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_40a97233afcb_key1, @gencache_items), ' team=*');
					END IF;
				END IF;
				IF @gencache_40a97233afcb_key2 <> ' name=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' name=', @gencache_record)), ' token=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_40a97233afcb_key2, ' ')) = 0 THEN
						SET @gencache_40a97233afcb_key2 = IF(LENGTH(@gencache_40a97233afcb_key2) < LENGTH(REPLACE(@gencache_40a97233afcb_key2, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_40a97233afcb_key2, @gencache_items), ' name=*');
					END IF;
				END IF;
				IF @gencache_40a97233afcb_key3 <> ' token=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' token=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_40a97233afcb_key3, ' ')) = 0 THEN
						SET @gencache_40a97233afcb_key3 = IF(LENGTH(@gencache_40a97233afcb_key3) < LENGTH(REPLACE(@gencache_40a97233afcb_key3, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_40a97233afcb_key3, @gencache_items), ' token=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:people ', @gencache_40a97233afcb_mask, @gencache_40a97233afcb_key0, @gencache_40a97233afcb_key1, @gencache_40a97233afcb_key2, @gencache_40a97233afcb_key3);
			END IF;
			SET @gencache_40a97233afcb_left = SYSDATE(6);
			IF @gencache_40a97233afcb_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_40a97233afcb_written = @gencache_record;
		ELSE
			SET @gencache_40a97233afcb_left = SYSDATE(6), @gencache_40a97233afcb_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1146 BEGIN END;
		attempt: LOOP
			SET @gencache_id = UUID_SHORT(); INSERT INTO gencache_outbox VALUES (CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY), TRUE, @gencache_record);
			IF UUID_SHORT() < CAST(@gencache_id AS UNSIGNED) + 1000 THEN
				LEAVE attempt;
			END IF;
			DELETE FROM gencache_outbox WHERE id = CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY);
		END LOOP;
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_193690cf72e2_update_abb5a0ca78d2`;

CREATE TRIGGER `gencache_v2_193690cf72e2_update_abb5a0ca78d2` AFTER UPDATE ON `people` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:people 0 *';
		SET @gencache_record = CONCAT('sql:people ',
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
			IF(CAST(OLD.`token` AS BINARY) <=> NEW.`token`, SPACE(0), CONCAT(' token=', IFNULL(LOWER(HEX(OLD.`token`)), 'null')))); IF @gencache_record <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	SET @gencache_abb5a0ca78d2_rows = IFNULL(@gencache_abb5a0ca78d2_rows, 0) + 1; IF @gencache_abb5a0ca78d2_rows >= 1000 THEN
		IF NOT (@gencache_abb5a0ca78d2_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_abb5a0ca78d2_now = CAST(NOW(6) AS BINARY), @gencache_abb5a0ca78d2_rows = 0, @gencache_abb5a0ca78d2_mask = 0, @gencache_abb5a0ca78d2_left = NULL, @gencache_abb5a0ca78d2_key0 = SPACE(0), @gencache_abb5a0ca78d2_key1 = SPACE(0), @gencache_abb5a0ca78d2_key2 = SPACE(0), @gencache_abb5a0ca78d2_key3 = SPACE(0);
			DO 'gencache_layout(id:integer,team:integer,name:loosetext,token:uuidbytes,seen)';
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_abb5a0ca78d2_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:people 0 *' THEN
				SET @gencache_abb5a0ca78d2_mask = CONV(CAST(@gencache_abb5a0ca78d2_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_abb5a0ca78d2_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record)), ' team=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_abb5a0ca78d2_key0, ' ')) = 0 THEN
						SET @gencache_abb5a0ca78d2_key0 = IF(LENGTH(@gencache_abb5a0ca78d2_key0) < LENGTH(REPLACE(@gencache_abb5a0ca78d2_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_abb5a0ca78d2_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				IF @gencache_abb5a0ca78d2_key1 <> ' team=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' team=', @gencache_record)), ' name=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_abb5a0ca78d2_key1, ' ')) = 0 THEN
						SET @gencache_abb5a0ca78d2_key1 = IF(LENGTH(@gencache_abb5a0ca78d2_key1) < LENGTH(REPLACE(@gencache_abb5a0ca78d2_key1, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_abb5a0ca78d2_key1, @gencache_items), ' team=*');
					END IF;
				END IF;
				IF @gencache_abb5a0ca78d2_key2 <> ' name=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' name=', @gencache_record)), ' token=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_abb5a0ca78d2_key2, ' ')) = 0 THEN
						SET @gencache_abb5a0ca78d2_key2 = IF(LENGTH(@gencache_abb5a0ca78d2_key2) < LENGTH(REPLACE(@gencache_abb5a0ca78d2_key2, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_abb5a0ca78d2_key2, @gencache_items), ' name=*');
					END IF;
				END IF;
				IF @gencache_abb5a0ca78d2_key3 <> ' token=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' token=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_abb5a0ca78d2_key3, ' ')) = 0 THEN
						SET @gencache_abb5a0ca78d2_key3 = IF(LENGTH(@gencache_abb5a0ca78d2_key3) < LENGTH(REPLACE(@gencache_abb5a0ca78d2_key3, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_abb5a0ca78d2_key3, @gencache_items), ' token=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:people ', @gencache_abb5a0ca78d2_mask, @gencache_abb5a0ca78d2_key0, @gencache_abb5a0ca78d2_key1, @gencache_abb5a0ca78d2_key2, @gencache_abb5a0ca78d2_key3);
			END IF;
			SET @gencache_abb5a0ca78d2_left = SYSDATE(6);
			IF @gencache_abb5a0ca78d2_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_abb5a0ca78d2_written = @gencache_record;
		ELSE
			SET @gencache_abb5a0ca78d2_left = SYSDATE(6), @gencache_abb5a0ca78d2_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1146 BEGIN END;
		attempt: LOOP
			SET @gencache_id = UUID_SHORT(); INSERT INTO gencache_outbox VALUES (CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY), TRUE, @gencache_record);
			IF UUID_SHORT() < CAST(@gencache_id AS UNSIGNED) + 1000 THEN
				LEAVE attempt;
			END IF;
			DELETE FROM gencache_outbox WHERE id = CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY);
		END LOOP;
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_193690cf72e2_delete_7c80926a0929`;

CREATE TRIGGER `gencache_v2_193690cf72e2_delete_7c80926a0929` AFTER DELETE ON `people` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:people 0 *';
		SET @gencache_record = CONCAT('sql:people 0',
			' id=', IFNULL(OLD.`id` + 0, 'null'),
			' team=', IFNULL(OLD.`team` + 0, 'null'),
			' name=', IFNULL(IF(CONVERT(OLD.`name` USING utf8mb4) COLLATE utf8mb4_bin REGEXP '[^ -~]', '*', LEFT(SHA2(RTRIM(LEFT(LOWER(CONVERT(OLD.`name` USING utf8mb4) COLLATE utf8mb4_bin), 200)), 256), 16)), 'null'),
			' token=', IFNULL(LOWER(HEX(OLD.`token`)), 'null')); IF @gencache_record <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	SET @gencache_7c80926a0929_rows = IFNULL(@gencache_7c80926a0929_rows, 0) + 1; IF @gencache_7c80926a0929_rows >= 1000 THEN
		IF NOT (@gencache_7c80926a0929_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_7c80926a0929_now = CAST(NOW(6) AS BINARY), @gencache_7c80926a0929_rows = 0, @gencache_7c80926a0929_mask = 0, @gencache_7c80926a0929_left = NULL, @gencache_7c80926a0929_key0 = SPACE(0), @gencache_7c80926a0929_key1 = SPACE(0), @gencache_7c80926a0929_key2 = SPACE(0), @gencache_7c80926a0929_key3 = SPACE(0);
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_7c80926a0929_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:people 0 *' THEN
				SET @gencache_7c80926a0929_mask = CONV(CAST(@gencache_7c80926a0929_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_7c80926a0929_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record)), ' team=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_7c80926a0929_key0, ' ')) = 0 THEN
						SET @gencache_7c80926a0929_key0 = IF(LENGTH(@gencache_7c80926a0929_key0) < LENGTH(REPLACE(@gencache_7c80926a0929_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_7c80926a0929_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				IF @gencache_7c80926a0929_key1 <> ' team=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' team=', @gencache_record)), ' name=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_7c80926a0929_key1, ' ')) = 0 THEN
						SET @gencache_7c80926a0929_key1 = IF(LENGTH(@gencache_7c80926a0929_key1) < LENGTH(REPLACE(@gencache_7c80926a0929_key1, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_7c80926a0929_key1, @gencache_items), ' team=*');
					END IF;
				END IF;
				IF @gencache_7c80926a0929_key2 <> ' name=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' name=', @gencache_record)), ' token=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_7c80926a0929_key2, ' ')) = 0 THEN
						SET @gencache_7c80926a0929_key2 = IF(LENGTH(@gencache_7c80926a0929_key2) < LENGTH(REPLACE(@gencache_7c80926a0929_key2, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_7c80926a0929_key2, @gencache_items), ' name=*');
					END IF;
				END IF;
				IF @gencache_7c80926a0929_key3 <> ' token=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' token=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_7c80926a0929_key3, ' ')) = 0 THEN
						SET @gencache_7c80926a0929_key3 = IF(LENGTH(@gencache_7c80926a0929_key3) < LENGTH(REPLACE(@gencache_7c80926a0929_key3, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_7c80926a0929_key3, @gencache_items), ' token=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:people ', @gencache_7c80926a0929_mask, @gencache_7c80926a0929_key0, @gencache_7c80926a0929_key1, @gencache_7c80926a0929_key2, @gencache_7c80926a0929_key3);
			END IF;
			SET @gencache_7c80926a0929_left = SYSDATE(6);
			IF @gencache_7c80926a0929_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_7c80926a0929_written = @gencache_record;
		ELSE
			SET @gencache_7c80926a0929_left = SYSDATE(6), @gencache_7c80926a0929_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1146 BEGIN END;
		attempt: LOOP
			SET @gencache_id = UUID_SHORT(); INSERT INTO gencache_outbox VALUES (CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY), TRUE, @gencache_record);
			IF UUID_SHORT() < CAST(@gencache_id AS UNSIGNED) + 1000 THEN
				LEAVE attempt;
			END IF;
			DELETE FROM gencache_outbox WHERE id = CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY);
		END LOOP;
	END;
END;

DROP TRIGGER IF EXISTS `gencache_v2_193690cf72e2_ondelete_164816e6efe7`;

CREATE TRIGGER `gencache_v2_193690cf72e2_ondelete_164816e6efe7` AFTER DELETE ON `teams` FOR EACH ROW
one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = 'sql:people 0 *';
		SET @gencache_record = CONCAT('sql:people 0',
			' id=*',
			' team=', IFNULL(OLD.`id` + 0, 'null'),
			' name=*',
			' token=*'); IF @gencache_record <=> NULL THEN
			LEAVE one_row;
		END IF;
	END;
	SET @gencache_164816e6efe7_rows = IFNULL(@gencache_164816e6efe7_rows, 0) + 1; IF @gencache_164816e6efe7_rows >= 1000 THEN
		IF NOT (@gencache_164816e6efe7_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @gencache_164816e6efe7_now = CAST(NOW(6) AS BINARY), @gencache_164816e6efe7_rows = 0, @gencache_164816e6efe7_mask = 0, @gencache_164816e6efe7_left = NULL, @gencache_164816e6efe7_key0 = SPACE(0), @gencache_164816e6efe7_key1 = SPACE(0), @gencache_164816e6efe7_key2 = SPACE(0), @gencache_164816e6efe7_key3 = SPACE(0);
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @gencache_164816e6efe7_left, SYSDATE(6)) BETWEEN 0 AND 200 THEN
			IF @gencache_record <> 'sql:people 0 *' THEN
				SET @gencache_164816e6efe7_mask = CONV(CAST(@gencache_164816e6efe7_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);
				IF @gencache_164816e6efe7_key0 <> ' id=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' id=', @gencache_record)), ' team=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_164816e6efe7_key0, ' ')) = 0 THEN
						SET @gencache_164816e6efe7_key0 = IF(LENGTH(@gencache_164816e6efe7_key0) < LENGTH(REPLACE(@gencache_164816e6efe7_key0, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_164816e6efe7_key0, @gencache_items), ' id=*');
					END IF;
				END IF;
				IF @gencache_164816e6efe7_key1 <> ' team=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' team=', @gencache_record)), ' name=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_164816e6efe7_key1, ' ')) = 0 THEN
						SET @gencache_164816e6efe7_key1 = IF(LENGTH(@gencache_164816e6efe7_key1) < LENGTH(REPLACE(@gencache_164816e6efe7_key1, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_164816e6efe7_key1, @gencache_items), ' team=*');
					END IF;
				END IF;
				IF @gencache_164816e6efe7_key2 <> ' name=*' THEN
					SET @gencache_items = SUBSTRING_INDEX(SUBSTRING(@gencache_record, LOCATE(' name=', @gencache_record)), ' token=', 1);
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_164816e6efe7_key2, ' ')) = 0 THEN
						SET @gencache_164816e6efe7_key2 = IF(LENGTH(@gencache_164816e6efe7_key2) < LENGTH(REPLACE(@gencache_164816e6efe7_key2, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_164816e6efe7_key2, @gencache_items), ' name=*');
					END IF;
				END IF;
				IF @gencache_164816e6efe7_key3 <> ' token=*' THEN
					SET @gencache_items = SUBSTRING(@gencache_record, LOCATE(' token=', @gencache_record));
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT(@gencache_164816e6efe7_key3, ' ')) = 0 THEN
						SET @gencache_164816e6efe7_key3 = IF(LENGTH(@gencache_164816e6efe7_key3) < LENGTH(REPLACE(@gencache_164816e6efe7_key3, ' ', SPACE(0))) + 128,
							CONCAT(@gencache_164816e6efe7_key3, @gencache_items), ' token=*');
					END IF;
				END IF;
				SET @gencache_record = CONCAT('sql:people ', @gencache_164816e6efe7_mask, @gencache_164816e6efe7_key0, @gencache_164816e6efe7_key1, @gencache_164816e6efe7_key2, @gencache_164816e6efe7_key3);
			END IF;
			SET @gencache_164816e6efe7_left = SYSDATE(6);
			IF @gencache_164816e6efe7_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @gencache_164816e6efe7_written = @gencache_record;
		ELSE
			SET @gencache_164816e6efe7_left = SYSDATE(6), @gencache_164816e6efe7_written = NULL;
		END IF;
	END IF;
	BEGIN
		DECLARE EXIT HANDLER FOR 1146 BEGIN END;
		attempt: LOOP
			SET @gencache_id = UUID_SHORT(); INSERT INTO gencache_outbox VALUES (CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY), TRUE, @gencache_record);
			IF UUID_SHORT() < CAST(@gencache_id AS UNSIGNED) + 1000 THEN
				LEAVE attempt;
			END IF;
			DELETE FROM gencache_outbox WHERE id = CAST(CONCAT('#', LPAD(@gencache_id, 20, '0'), LPAD(CONNECTION_ID(), 15, '0')) AS BINARY);
		END LOOP;
	END;
END;

INSERT INTO gencache_outbox VALUES (UUID(), FALSE, 'sql:');
