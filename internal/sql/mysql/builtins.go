package mysql

import (
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
)

// functions has the deterministic functions of MySQL and MariaDB, which have no catalog of them.
const functions = `
	against div member mod xor if ifnull isnull nvl nvl2 convert weight_string
	any_value avg bit_and bit_count bit_or bit_xor count group_concat max median min percentile_cont percentile_disc
	std stddev stddev_pop stddev_samp sum var_pop var_samp variance
	cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
	abs acos asin atan atan2 ceil ceiling conv cos cot crc32 degrees exp floor ln log log10 log2 pi pow power radians
	round sign sin sqrt tan truncate
	ascii bin bit_length char_length character_length charset chr collation concat concat_ws elt export_set field
	find_in_set format from_base64 hex insert instr lcase left length locate lower lpad ltrim make_set mid
	natural_sort_key oct octet_length ord quote regexp_instr regexp_like regexp_replace regexp_substr repeat replace
	reverse right rpad rtrim soundex space strcmp substr substring_index to_base64 to_char ucase unhex upper
	compress md5 sha sha1 sha2 uncompress bin_to_uuid is_uuid uuid_to_bin inet_aton inet_ntoa inet6_aton inet6_ntoa
	is_ipv4 is_ipv6
	add_months adddate addtime convert_tz date date_add date_format date_sub datediff day dayname dayofmonth dayofweek
	dayofyear from_days from_unixtime get_format hour last_day makedate maketime microsecond minute month monthname
	period_add period_diff quarter sec_to_time second str_to_date subdate subtime time_format time_to_sec timediff
	timestampadd timestampdiff to_days to_seconds week weekday weekofyear year yearweek
	json_array json_array_append json_array_insert json_arrayagg json_compact json_contains json_contains_path
	json_depth json_equals json_exists json_extract json_insert json_keys json_length json_merge json_merge_patch
	json_merge_preserve json_object json_objectagg json_overlaps json_pretty json_query json_quote json_remove
	json_replace json_search json_set json_table json_type json_unquote json_valid json_value
	json_schema_valid json_schema_validation_report json_detailed json_loose json_normalize json_key_value extractvalue updatexml
	crc32c decode_oracle lengthb sformat is_ipv4_compat is_ipv4_mapped coercibility timestamp separator sounds
	bigint int integer mediumint real smallint tinyint blob text enum`

// spatial has their functions of geometry. MariaDB also knows most of them without the st_, and MySQL used to.
const spatial = `
	area asbinary asgeojson astext aswkb aswkt boundary buffer buffer_strategy centroid collect contains convexhull crosses
	difference dimension disjoint distance distance_sphere endpoint envelope equals exteriorring frechetdistance geohash
	geomcollfromtext geomcollfromwkb geometrycollectionfromtext geometrycollectionfromwkb geometryfromtext geometryfromwkb
	geometryn geometrytype geomfromgeojson geomfromtext geomfromwkb hausdorffdistance interiorringn intersection intersects
	isclosed isempty isring issimple isvalid latfromgeohash latitude length linefromtext linefromwkb lineinterpolatepoint
	lineinterpolatepoints linestringfromtext linestringfromwkb longfromgeohash longitude makeenvelope mlinefromtext
	mlinefromwkb mpointfromtext mpointfromwkb mpolyfromtext mpolyfromwkb multilinestringfromtext multilinestringfromwkb
	multipointfromtext multipointfromwkb multipolygonfromtext multipolygonfromwkb numgeometries numinteriorring
	numinteriorrings numpoints overlaps pointatdistance pointfromgeohash pointfromtext pointfromwkb pointn pointonsurface
	polyfromtext polyfromwkb polygonfromtext polygonfromwkb relate simplify srid startpoint swapxy symdifference touches
	transform union validate within x y`

const shapes = `
	geomcollection geometrycollection linestring multilinestring multipoint multipolygon point polygon
	mbrcontains mbrcoveredby mbrcovers mbrdisjoint mbrequal mbrequals mbrintersects mbroverlaps mbrtouches mbrwithin`

// readers read the clock, the session or a random number, and have no effect.
const readers = `
	aes_decrypt aes_encrypt benchmark connection_id curdate current_date current_role current_time current_timestamp
	current_user curtime database default found_rows is_free_lock is_used_lock lastval localtime localtimestamp now rand
	random_bytes row_count rownum schema session_user sleep sys_guid sysdate system_user user utc_date utc_time
	utc_timestamp uuid uuid_short version`

const withEffects = `get_lock last_insert_id nextval release_all_locks release_lock setval`

func builtins() map[string]int {
	all := catalog.AddBuiltins(map[string]int{"unix_timestamp": 1}, catalog.Keywords, functions, shapes)
	for name := range strings.FieldsSeq(spatial) {
		catalog.AddBuiltins(all, name, "st_"+name)
	}
	catalog.SetBuiltins(all, readers, catalog.NeverSafe)
	catalog.SetBuiltins(all, withEffects, catalog.HasEffects)
	return all
}
