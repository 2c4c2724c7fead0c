#!/usr/bin/env bash
# Installs the engines that Calve is tested and timed against, at pinned versions, under $CALVE_PEERS.
# Usage: peers.sh [python|spark|spark35|servers|cluster|go]
#   python    pytest, the linters, pyarrow, PyIceberg, DuckDB and Polars; needs no JVM
#   spark     (default) also Spark 4.1 with Iceberg 1.12.0, and Iceberg's REST catalog
#   spark35   also Spark 3.5 with Iceberg 1.8.1, which brings deleted rows back, and with 1.12.0
#   servers   what spark does, and MinIO, SeaweedFS, PostgreSQL and the peers' clients for them
#   cluster   what spark35 and servers do, and pandas, which PySpark needs to hand over Arrow batches
#   go        the benchmark's driver for iceberg-go
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
source "$scripts/packages.sh"
peers=${CALVE_PEERS:-$HOME/.cache/calve/peers}

# python_env NAME REQUIREMENTS: makes sure that the environment NAME holds REQUIREMENTS, one a line.
python_env() {
    local env=$peers/$1 stamp
    stamp=$env/installed-$(cksum <<<"$2" | cut -d' ' -f1)
    [[ -e $stamp ]] && return
    echo "Installing Python packages in $env" >&2
    if [[ ! -x $env/bin/pip ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv
        python3 -m venv "$env"
    fi
    "$env/bin/pip" install --quiet --no-compile --requirement /dev/stdin <<<"$2"
    touch "$stamp"
}

# jar GROUP ARTIFACT VERSION
jar() {
    [[ -e $peers/jars/$2-$3.jar ]] && return
    command -v mvn >/dev/null || install_packages maven
    echo "Fetching $2 $3 into $peers/jars" >&2
    mvn --quiet --batch-mode dependency:copy -Dartifact="$1:$2:$3" -DoutputDirectory="$peers/partial"
    mv "$peers/partial/$2-$3.jar" "$peers/jars/"
}

install_python() {
    python_env python "$(cat "$scripts/requirements.txt")"
}

install_rest_catalog() {
    local pom=$scripts/../tests/peers/rest/pom.xml
    cmp -s "$pom" "$peers/rest/pom.xml" && return
    command -v mvn >/dev/null || install_packages maven
    echo "Fetching Iceberg's REST catalog into $peers/rest" >&2
    rm -rf "$peers/rest"
    mvn --quiet --batch-mode --file "$pom" dependency:copy-dependencies -DoutputDirectory="$peers/rest"
    cp "$pom" "$peers/rest/"
}

install_spark() {
    command -v javac >/dev/null || install_packages default-jdk-headless
    python_env python pyspark==4.1.4
    jar org.apache.iceberg iceberg-spark-runtime-4.1_2.13 1.12.0
    jar org.xerial sqlite-jdbc 3.50.3.0
    install_rest_catalog
}

install_spark35() {
    python_env spark35 pyspark==3.5.7
    jar org.apache.iceberg iceberg-spark-runtime-3.5_2.12 1.8.1
    jar org.apache.iceberg iceberg-spark-runtime-3.5_2.12 1.12.0
}

install_servers() {
    python_env python $'botocore==1.45.8\npsycopg2-binary==2.9.13'
    jar org.apache.iceberg iceberg-aws 1.12.0
    jar dev.failsafe failsafe 3.3.2
    jar org.apache.iceberg iceberg-aws-bundle 1.12.0
    install_packages openssl postgresql
    [[ -x $peers/stores/bin/minio && -x $peers/stores/bin/weed ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "MinIO and SeaweedFS come from conda-forge. Install micromamba, or the tests that need them skip." >&2
        return
    fi
    echo "Installing MinIO and SeaweedFS in $peers/stores" >&2
    micromamba create --quiet --yes --prefix "$peers/stores" --override-channels --channel conda-forge \
        minio-server seaweedfs
}

# In a folder of its own, so that the other tests meet pyarrow as it is without pandas.
install_pandas() {
    [[ -d $peers/pandas/pandas-2.3.3.dist-info ]] ||
        "$peers/python/bin/pip" install --quiet --no-compile --upgrade --target "$peers/pandas" pandas==2.3.3
}

install_go() {
    local source=$scripts/../bench/go folder=$peers/go stamp
    stamp=$folder/built-$(cat "$source"/* | cksum | cut -d' ' -f1)
    [[ -e $stamp ]] && return
    if ! command -v go >/dev/null; then
        echo "Install Go, or the benchmark leaves iceberg-go out." >&2
        return
    fi
    echo "Building iceberg-go in $folder" >&2
    rm -rf "$folder"
    cp -r "$source" "$folder"
    (cd "$folder" && go get . && go build -o iceberg-go .)
    touch "$stamp"
}

mkdir -p "$peers/jars"
case "${1:-spark}" in
python) install_python ;;
spark) install_python; install_spark ;;
spark35) install_python; install_spark; install_spark35 ;;
servers) install_python; install_spark; install_servers ;;
cluster) install_python; install_spark; install_spark35; install_servers; install_pandas ;;
go) install_go ;;
*) echo "usage: $0 [python|spark|spark35|servers|cluster|go]" >&2 && exit 2 ;;
esac
