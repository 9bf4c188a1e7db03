#!/bin/sh
# migrate.sh DATABASE FOLDER...: applies the migrations of each folder to its database.
while [ "$#" -gt 0 ]; do
  SQL_DATABASE=$1 temporal-sql-tool update-schema --schema-dir "$2" || exit
  shift 2
done
