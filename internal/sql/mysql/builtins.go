package mysql

import "github.com/gencache/gencache/internal/sql/catalog"

// functions has the deterministic functions of MySQL and MariaDB, which have no catalog of them.
const functions = `
	against div member mod xor if ifnull isnull nvl nvl2 convert default weight_string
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
	point mbrcontains mbrintersects mbrwithin st_area st_asbinary st_asgeojson st_astext st_buffer st_contains
	st_distance st_distance_sphere st_geomfromgeojson st_geomfromtext st_intersects st_latitude st_longitude st_srid
	st_within st_x st_y`

func builtins() map[string]int {
	return catalog.AddBuiltins(map[string]int{"unix_timestamp": 1}, catalog.Keywords, functions)
}
