-- What each TPC-H query with a filter on lineitem reads of it, with the validation parameters.
select l_returnflag, l_linestatus, l_quantity, l_extendedprice, l_discount, l_tax from lineitem where l_shipdate <= date '1998-12-01' - interval '90' day; -- 1
select l_orderkey, l_extendedprice, l_discount from lineitem where l_shipdate > date '1995-03-15'; -- 3
select l_orderkey from lineitem where l_commitdate < l_receiptdate; -- 4
select l_extendedprice, l_discount from lineitem where l_shipdate >= date '1994-01-01' and l_shipdate < date '1994-01-01' + interval '1' year and l_discount between 0.06 - 0.01 and 0.06 + 0.01 and l_quantity < 24; -- 6
select l_orderkey, l_suppkey, l_shipdate, l_extendedprice, l_discount from lineitem where l_shipdate between date '1995-01-01' and date '1996-12-31'; -- 7
select l_orderkey, l_extendedprice, l_discount from lineitem where l_returnflag = 'R'; -- 10
select l_orderkey, l_shipmode from lineitem where l_shipmode in ('MAIL', 'SHIP') and l_commitdate < l_receiptdate and l_shipdate < l_commitdate and l_receiptdate >= date '1994-01-01' and l_receiptdate < date '1995-01-01'; -- 12
select l_partkey, l_extendedprice, l_discount from lineitem where l_shipdate >= date '1995-09-01' and l_shipdate < date '1995-10-01'; -- 14
select l_suppkey, l_extendedprice, l_discount from lineitem where l_shipdate >= date '1996-01-01' and l_shipdate < date '1996-04-01'; -- 15
select l_partkey, l_quantity, l_extendedprice, l_discount from lineitem where l_quantity between 1 and 30 and l_shipmode in ('AIR', 'AIR REG') and l_shipinstruct = 'DELIVER IN PERSON'; -- 19
select l_partkey, l_suppkey, l_quantity from lineitem where l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'; -- 20
select l_orderkey, l_suppkey from lineitem where l_receiptdate > l_commitdate; -- 21
