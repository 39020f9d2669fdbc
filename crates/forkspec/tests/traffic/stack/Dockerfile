FROM forkspec/debian
RUN apt-get update && apt-get install -y --no-install-recommends \
    php-cli php-mysql python3-psycopg python3-pymysql python3-redis
COPY app.py /
CMD ["python3", "/app.py"]
