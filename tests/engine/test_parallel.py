import time
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info, threadpool_limits

from engine.parallel import open_workers


def test_map_preserves_chunk_order():
    def delay_every_third(number):
        time.sleep(0.02 * (number % 3 == 0))
        return number

    with open_workers(3) as workers:
        assert list(workers.map("", delay_every_third, range(20))) == list(range(20))


def get_blas_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_blas_is_single_threaded_from_any_calling_thread():
    def run_job():
        with open_workers():
            return get_blas_thread_counts()

    run_job()  # loads every BLAS
    with threadpool_limits(2), ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        before = get_blas_thread_counts()
        assert first.submit(run_job).result() | second.submit(run_job).result() <= {1}
        assert get_blas_thread_counts() == before


def test_blas_limit_lasts_until_the_last_overlapping_job_ends():
    with open_workers():
        pass  # loads every BLAS
    with threadpool_limits(2):
        before = get_blas_thread_counts()
        first, second = open_workers(), open_workers()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        during = get_blas_thread_counts()
        second.__exit__(None, None, None)
        assert during <= {1}
        assert get_blas_thread_counts() == before
